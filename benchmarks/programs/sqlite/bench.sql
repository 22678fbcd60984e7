-- Weather readings: another schema, with windows, upserts and a table without row ids.
CREATE TABLE reading (station TEXT, hour INTEGER, heat REAL, wind INTEGER, PRIMARY KEY (station, hour)) WITHOUT ROWID;
CREATE TABLE record (band INTEGER PRIMARY KEY, seen INTEGER, station TEXT);
WITH RECURSIVE n(i) AS (VALUES (0) UNION ALL SELECT i + 1 FROM n LIMIT 200000)
INSERT INTO reading SELECT 'station-' || (i * 37 % 250), i / 250, (i * i % 6007) / 150.0 - 5, i * 13 % 90 FROM n;
INSERT INTO record SELECT cast(heat * 50 AS INTEGER), 1, station FROM reading WHERE true
ON CONFLICT (band) DO UPDATE SET seen = seen + 1, station = max(station, excluded.station);
SELECT count(*), max(seen) FROM record;
SELECT round(max(warm), 3) FROM (SELECT avg(heat) OVER (PARTITION BY station ORDER BY hour ROWS 5 PRECEDING) AS warm FROM reading);
SELECT count(*) FROM reading a JOIN reading b ON b.station = a.station AND b.hour = a.hour + 24 WHERE abs(a.heat - b.heat) > 20;
SELECT wind, substr(min(station), 9), count(*) FROM reading GROUP BY wind, hour % 7 ORDER BY 3 DESC, 1, 2 LIMIT 3;
