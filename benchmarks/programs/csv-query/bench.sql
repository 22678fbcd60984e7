SELECT a.origin, count(*), min(a.minutes + b.minutes), max(upper(b.goal))
FROM table1 a JOIN table1 b ON b.origin = a.goal AND b.day = a.day
WHERE a.origin <> b.goal AND substr(a.goal, 5) % 5 <> 0
GROUP BY a.origin ORDER BY 3, 2 DESC, 1 LIMIT 20
