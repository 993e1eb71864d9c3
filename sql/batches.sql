SET client_min_messages = warning;
CREATE EXTENSION IF NOT EXISTS streaming;
CREATE SCHEMA batches_test;
SET search_path = batches_test, public;
SET TimeZone = 'UTC';
SET DateStyle = 'ISO';
\pset format unaligned
\pset footer off

CREATE STREAM s (x int);

-- A transaction is split only if it exceeds the cap by itself.
CREATE CONTINUOUS VIEW v WITH (trigger = 'manual', max_batch_rows = 5) AS SELECT count(*) FROM s;
INSERT INTO s SELECT generate_series(1, 3);
BEGIN;
INSERT INTO s SELECT generate_series(1, 2);
INSERT INTO s SELECT generate_series(1, 2);
COMMIT;
INSERT INTO s VALUES (1);
INSERT INTO s SELECT generate_series(1, 12);
CALL streaming.catch_up('s');
SELECT rows_in, lag_rows FROM streaming.views;
CALL streaming.catch_up('v');
SELECT batch_id, rows_in FROM streaming.progress ORDER BY 1;
TABLE v;

-- A paused view falls behind while others go on.
CREATE CONTINUOUS VIEW other AS SELECT count(*) FROM s;
ALTER CONTINUOUS VIEW v RESET (trigger, max_batch_rows);
ALTER CONTINUOUS VIEW v PAUSE;
INSERT INTO s VALUES (1);
CALL streaming.catch_up('other');
CALL streaming.catch_up('v');
SELECT name, trigger, status, rows_in, lag_rows FROM streaming.views ORDER BY 1;
ALTER CONTINUOUS VIEW v RESUME;
CALL streaming.catch_up('v');
TABLE v;

-- A paused stream still takes rows.
ALTER STREAM s PAUSE;
INSERT INTO s VALUES (1);
CALL streaming.catch_up('v');
TABLE v;
ALTER STREAM s RESUME;
CALL streaming.catch_up('v');
TABLE v;

-- Waits that could never end
BEGIN;
LOCK v IN SHARE MODE;
CALL streaming.catch_up('v');
ROLLBACK;
CALL streaming.catch_up('pg_class');
CALL streaming.catch_up(NULL);

DROP SCHEMA batches_test CASCADE;
