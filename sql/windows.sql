SET client_min_messages = warning;
CREATE EXTENSION IF NOT EXISTS streaming;
CREATE SCHEMA windows_test;
SET search_path = windows_test, public;
SET TimeZone = 'UTC';
SET DateStyle = 'ISO';
\pset format unaligned
\pset footer off

CREATE STREAM s (ts timestamptz, WATERMARK FOR ts AS ts - INTERVAL '1 minute');
CREATE CONTINUOUS VIEW tumbled WITH (mode = 'append') AS
SELECT window_start, window_end, count(*) FROM s, tumble(ts, '10 minutes', '1 minute') GROUP BY 1, 2;
CREATE CONTINUOUS VIEW hopped WITH (mode = 'append') AS
SELECT window_time, count(*) FROM s, hop(ts, '10 minutes', '5 minutes') GROUP BY 1;
CREATE CONTINUOUS VIEW binned WITH (mode = 'append') AS
SELECT date_bin('7 minutes', ts, '2020-01-01'), count(*) FROM s GROUP BY 1;
CREATE CONTINUOUS VIEW patient WITH (mode = 'append', watermark_delay = '6 minutes') AS
SELECT date_trunc('minute', ts), count(*) FROM s GROUP BY 1;
INSERT INTO s VALUES ('2020-01-01 00:01'), ('2020-01-01 00:06'), ('2020-01-01 00:12'), (NULL);
CALL streaming.catch_up('tumbled');
CALL streaming.catch_up('hopped');
CALL streaming.catch_up('binned');
CALL streaming.catch_up('patient');
SELECT * FROM tumbled ORDER BY 1;
SELECT * FROM hopped ORDER BY 1;
SELECT * FROM binned ORDER BY 1;
SELECT * FROM patient ORDER BY 1;

-- The watermark is advanced after the rows that came before, even for a view that is behind.
ALTER CONTINUOUS VIEW tumbled PAUSE;
INSERT INTO s VALUES ('2020-01-01 00:13');
CALL streaming.advance_watermark('s', '2020-01-02');
INSERT INTO s VALUES ('2020-01-01 00:14');
CALL streaming.advance_watermark('s', '2019-01-01');
ALTER CONTINUOUS VIEW tumbled RESUME;
CALL streaming.catch_up('tumbled');
SELECT * FROM tumbled ORDER BY 1;
SELECT watermark, late_rows, state_rows FROM streaming.views WHERE name = 'tumbled';
CREATE STREAM timeless (a int);
CALL streaming.advance_watermark('timeless', '2020-01-01');
CALL streaming.advance_watermark('tumbled', '2020-01-01');
CALL streaming.advance_watermark('s', NULL);

-- Local days across both clock changes.  A view keeps the TimeZone of its CREATE.
CREATE STREAM minutes (ts timestamptz, WATERMARK FOR ts AS ts);
CREATE CONTINUOUS VIEW by_tumble WITH (mode = 'append', max_batch_rows = 100) AS
SELECT window_start AS day, count(*) FROM minutes, tumble(ts, '1 day', time_zone => 'Europe/Paris') GROUP BY 1;
CREATE CONTINUOUS VIEW by_argument WITH (mode = 'append', max_batch_rows = 100) AS
SELECT date_trunc('day', ts, 'Europe/Paris') AS day, count(*) FROM minutes GROUP BY 1;
SET TimeZone = 'Europe/Paris';
CREATE CONTINUOUS VIEW by_setting WITH (max_batch_rows = 100) AS
SELECT date_trunc('day', ts) AS day, count(*), min(ts)::text AS first FROM minutes GROUP BY 1;
SET TimeZone = 'Asia/Tokyo';
INSERT INTO minutes SELECT generate_series('2021-03-27 00:00+01', timestamptz '2021-03-28 23:59+02', '1 minute');
INSERT INTO minutes SELECT generate_series('2021-10-31 00:00+02', timestamptz '2021-11-01 00:00+01', '1 minute');
CALL streaming.catch_up('by_tumble');
CALL streaming.catch_up('by_argument');
CALL streaming.catch_up('by_setting');
SELECT first, s.count, t.count, a.count
FROM by_setting s FULL JOIN by_tumble t USING (day) FULL JOIN by_argument a USING (day) ORDER BY day;

-- Only the open window has state.
SELECT name, state_rows, late_rows FROM streaming.views WHERE name LIKE 'by%' ORDER BY 1;
SELECT parts[2] AS state FROM streaming.objects WHERE relid = 'by_setting'::regclass \gset
SELECT count(*) FROM :state;

-- A time without a zone is not shifted by the view's.
CREATE STREAM naive (ts timestamp, WATERMARK FOR ts AS ts);
CREATE CONTINUOUS VIEW months WITH (mode = 'append') AS
SELECT date_trunc('month', ts), count(*) FROM naive GROUP BY 1;
INSERT INTO naive VALUES ('2020-01-31 23:59'), ('2020-02-29 23:59');
CALL streaming.catch_up('months');
TABLE months;
CALL streaming.advance_watermark('naive', '2020-03-01 00:00');
CALL streaming.catch_up('months');
SELECT * FROM months ORDER BY 1;

DROP SCHEMA windows_test CASCADE;
