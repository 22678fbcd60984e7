-- A library: loading, indexing, joining, grouping and updating.
CREATE TABLE book (id INTEGER PRIMARY KEY, title TEXT, shelf INTEGER, price REAL);
CREATE TABLE loan (book INTEGER, reader TEXT, day INTEGER);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 60000)
INSERT INTO book SELECT i, printf('title %x of %d', i * 2654435761 % 1000003, i % 77), i * 31 % 400, i * 17 % 5000 / 100.0 FROM n;
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 250000)
INSERT INTO loan SELECT i * 7919 % 60000 + 1, 'reader' || (i * 131 % 9000), i % 365 FROM n;
CREATE INDEX loan_book ON loan (book);
CREATE INDEX book_title ON book (title);
SELECT shelf, count(*), round(avg(price), 3) FROM loan JOIN book ON book.id = loan.book GROUP BY shelf ORDER BY 3 DESC, 1 LIMIT 3;
SELECT count(DISTINCT reader) FROM loan WHERE day BETWEEN 20 AND 300;
SELECT count(*) FROM book WHERE title LIKE '%a_ of 1%' AND EXISTS (SELECT 1 FROM loan WHERE book = id AND day < 100);
UPDATE book SET title = upper(title), price = price * 1.1 WHERE shelf % 3 = 0;
DELETE FROM loan WHERE day % 4 = 0;
SELECT reader, sum(price) FROM loan, book WHERE id = book GROUP BY reader ORDER BY 2 DESC, 1 LIMIT 3;
