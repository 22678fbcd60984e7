# Wide rows with quoted text, and a compound query of text functions.
target/release/csv-query -f posts.csv -q "
SELECT author, count(*), max(length(replace(body, 'the', ''))), round(total(CAST(score AS REAL)) / count(*), 2) FROM table1
WHERE instr(lower(body), 'word 1') > 0 OR tags GLOB '*t[3-5]*' GROUP BY author
UNION SELECT trim(tags, 't'), count(*), min(posted), CASE WHEN max(score + 0) > 90 THEN 1 ELSE 0 END FROM table1 GROUP BY tags
ORDER BY 2 DESC, 1 LIMIT 20"
