SET client_min_messages = warning;
CREATE EXTENSION IF NOT EXISTS streaming;
CREATE SCHEMA push_test;
SET search_path = push_test, public;
SET TimeZone = 'UTC';
SET DateStyle = 'ISO';
\pset format unaligned
\pset footer off

CREATE STREAM s (id serial, a int NOT NULL CHECK (a > 0), b text DEFAULT 'none');
CREATE CONTINUOUS VIEW v AS TABLE s;
INSERT INTO s (a) VALUES (1), (2) RETURNING *;
COPY s (a, b) FROM stdin;
3	copied
4	\N
\.
INSERT INTO s (a) VALUES (5), (NULL);
INSERT INTO s (a) VALUES (5), (0);
BEGIN;
INSERT INTO s (a, b) VALUES (6, 'kept');
SAVEPOINT p;
INSERT INTO s (a, b) SELECT 7, 'undone' FROM generate_series(1, 10000);
ROLLBACK TO p;
WITH added AS (INSERT INTO s (id, a) SELECT 0, a * 10 FROM s WHERE a > 3 RETURNING a) TABLE added;
CALL streaming.catch_up('v');
ROLLBACK TO p;
INSERT INTO s (id, a, b) VALUES (0, 8, 'kept too');
COMMIT;
CALL streaming.catch_up('v');
SELECT * FROM v ORDER BY a;
SELECT count(*) FROM s;
UPDATE s SET a = 1;
DELETE FROM s;

-- Values come out as they went in, whatever the writer's settings.
CREATE TYPE mood AS ENUM ('sad', 'glad');
CREATE TYPE pair AS (day date, f float8, m mood);
CREATE DOMAIN positive AS int CHECK (VALUE > 0);
CREATE STREAM typed (m mood, p pair, ps pair[], d positive, i interval[], r daterange, j jsonb,
                     u uuid, n name, t text[], big text);
CREATE TABLE plain (LIKE typed);
CREATE CONTINUOUS VIEW typed_view AS TABLE typed;
INSERT INTO plain
SELECT 'glad', p, ARRAY[p, NULL], 1, '[0:0]={-1 day -2 hours}', '[2020-02-03,2020-04-05)', '{"a": 1.0}',
       md5('')::uuid, 'name', ARRAY[NULL, 'NULL', '"'],
       (SELECT string_agg(md5(i::text), '') FROM generate_series(1, 40000) i)
FROM (SELECT ('2020-02-03', 0.1::float8 + 0.2, 'sad')::pair AS p) one;
INSERT INTO plain DEFAULT VALUES;
BEGIN;
SET LOCAL DateStyle = 'SQL, DMY';
SET LOCAL IntervalStyle = 'sql_standard';
SET LOCAL extra_float_digits = -3;
INSERT INTO typed TABLE plain;
COMMIT;
INSERT INTO typed (d) VALUES (0);
CALL streaming.catch_up('typed_view');
SELECT count(*) FROM typed_view v JOIN plain ON v::text = plain::text;

-- And whatever the reader's.
SET array_nulls = off;
CREATE CONTINUOUS VIEW nulls AS SELECT t FROM typed WHERE t IS NOT NULL;
CALL streaming.catch_up('nulls');
SELECT t FROM nulls UNION ALL SELECT t FROM typed WHERE t IS NOT NULL;
RESET array_nulls;

-- Rows from the future count, but do not move the watermark.
CREATE STREAM timed (ts timestamptz, at timestamptz OPTIONS (metadata 'arrival'), WATERMARK FOR ts AS ts);
CREATE CONTINUOUS VIEW days AS
SELECT date_trunc('day', ts) AS day, count(at) FROM timed GROUP BY 1;
INSERT INTO timed VALUES ('2999-01-01'), ('infinity'), ('-infinity'), ('2020-01-01');
CALL streaming.catch_up('days');
INSERT INTO timed VALUES ('2020-01-01 12:00');
CALL streaming.catch_up('days');
SELECT * FROM days ORDER BY 1;
SELECT watermark, future_rows, late_rows FROM streaming.views WHERE name = 'days';

DROP SCHEMA push_test CASCADE;
