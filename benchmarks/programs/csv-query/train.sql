SELECT city, item, count(*), sum(amount), count(DISTINCT name)
FROM table1 JOIN table2 ON table2.id = table1.client
WHERE name LIKE 'client %' AND amount + 0 > 20 AND item IN (SELECT item FROM table1 GROUP BY item HAVING avg(amount) > 400)
GROUP BY city, item ORDER BY 4 DESC, 1, 2 LIMIT 20
