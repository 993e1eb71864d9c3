SET client_min_messages = warning;
CREATE EXTENSION IF NOT EXISTS streaming;
CREATE SCHEMA projections_test;
SET search_path = projections_test, public;
SET TimeZone = 'UTC';
SET DateStyle = 'ISO';
\pset format unaligned
\pset footer off

CREATE STREAM a (k text, x int, j jsonb);
CREATE STREAM b (k varchar(3), x numeric);
CREATE CONTINUOUS VIEW computed AS
SELECT upper(k), CASE x WHEN 1 THEN 'one' ELSE 'more' END, j ->> 'f' AS f, ARRAY[x, x], to_jsonb(a)
FROM a WHERE x > 0;
CREATE CONTINUOUS VIEW nested AS
SELECT y + 1 AS z, to_jsonb(inner_rows) FROM (SELECT x * 2 AS y FROM a WHERE k <> 'b') inner_rows WHERE y <> 0;
CREATE CONTINUOUS VIEW united AS
SELECT k, x, 'a' AS side FROM a UNION ALL SELECT k, x, 'b' FROM b UNION ALL SELECT NULL, -x, 'a' FROM a WHERE x = 2;
CREATE CONTINUOUS VIEW summed AS
SELECT k, sum(x) FROM (SELECT k, x FROM a UNION ALL TABLE b) both_streams GROUP BY k;
INSERT INTO a VALUES ('a', 1, '{"f": "é"}'), ('a', 1, '{"f": "é"}'), ('b', 2, NULL), ('c', NULL, NULL), ('d', 0, NULL);
INSERT INTO b VALUES ('a', 0.5);
CALL streaming.catch_up('computed');
CALL streaming.catch_up('nested');
CALL streaming.catch_up('united');
CALL streaming.catch_up('summed');
SELECT * FROM computed ORDER BY 1;
SELECT * FROM nested ORDER BY 1;
SELECT * FROM united ORDER BY 1, 2;
SELECT * FROM summed ORDER BY 1;

DROP SCHEMA projections_test CASCADE;
