-- A ledger: triggers, foreign keys, JSON, dates, a view, a walk over a tree, and compound queries.
PRAGMA foreign_keys = ON;
CREATE TABLE account (id INTEGER PRIMARY KEY, parent INTEGER, name TEXT UNIQUE COLLATE NOCASE, balance INTEGER DEFAULT 0);
CREATE INDEX account_parent ON account (parent);
CREATE TABLE posting (account INTEGER REFERENCES account, day TEXT, cents INTEGER CHECK (cents <> 0), note TEXT);
CREATE TRIGGER book AFTER INSERT ON posting BEGIN UPDATE account SET balance = balance + new.cents WHERE id = new.account; END;
CREATE VIEW month AS SELECT account, substr(day, 1, 7) AS month, total(cents) AS cents FROM posting GROUP BY 1, 2;
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 20000)
INSERT INTO account (id, parent, name) SELECT i, i / 3, 'Account ' || hex(i * 977) FROM n;
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 110000)
INSERT INTO posting SELECT i * 4801 % 20000 + 1, date('2020-01-01', '+' || (i * 7 % 900) || ' days'), i * 53 % 2000 * 2 - 1999,
  json_object('by', 'clerk' || (i % 40), 'lines', json_array(i % 5, i % 11)) FROM n;
WITH RECURSIVE below(id, depth) AS (SELECT 1, 0 UNION ALL SELECT account.id, depth + 1 FROM account JOIN below ON parent = below.id)
SELECT depth, sum(balance) FROM below JOIN account USING (id) GROUP BY depth ORDER BY depth DESC LIMIT 2;
SELECT json_extract(note, '$.by') AS clerk, sum(CASE WHEN cents < 0 THEN -cents ELSE 0 END) FROM posting GROUP BY clerk ORDER BY 2 DESC, 1 LIMIT 2;
SELECT count(*) FROM (SELECT account FROM month WHERE cents > 1500 EXCEPT SELECT id FROM account WHERE name GLOB '*3?');
SELECT length(group_concat(replace(lower(name), 'account', ''))) FROM posting LEFT JOIN account ON id = account AND balance > 0;
