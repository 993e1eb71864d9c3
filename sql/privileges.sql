SET client_min_messages = warning;
CREATE EXTENSION IF NOT EXISTS streaming;
CREATE SCHEMA privileges_test;
SET search_path = privileges_test, public;
SET TimeZone = 'UTC';
SET DateStyle = 'ISO';
\pset format unaligned
\pset footer off

CREATE ROLE regress_producer;
CREATE ROLE regress_analyst;
CREATE ROLE regress_reader;
GRANT ALL ON SCHEMA privileges_test TO PUBLIC;
CREATE VIEW visible WITH (security_invoker) AS
SELECT (SELECT string_agg(name, ',') FROM streaming.streams) AS streams,
       (SELECT string_agg(name, ',') FROM streaming.views) AS views,
       (SELECT count(*) FROM streaming.offsets) AS offsets,
       (SELECT count(*) > 0 FROM streaming.progress) AS progress,
       (SELECT count(*) FROM streaming.dead_letters) AS dead_letters;
GRANT SELECT ON visible TO PUBLIC;

SET ROLE regress_producer;
CREATE STREAM s (x int);
INSERT INTO s VALUES (1), (0);
CREATE STREAM bad (x int) WITH (brokers = '/no/such/broker', topic = 't');

SET ROLE regress_analyst;
CREATE CONTINUOUS VIEW v AS SELECT x FROM s;
INSERT INTO s VALUES (1);
ALTER STREAM s PAUSE;
DROP STREAM s;
CALL streaming.advance_watermark('s', '2020-01-01');
TABLE visible;

-- A view runs as its owner.
SET ROLE regress_producer;
GRANT SELECT ON s TO regress_analyst;
SET ROLE regress_analyst;
CREATE CONTINUOUS VIEW v AS SELECT 1 / x AS inverse, current_user AS who FROM s;
CALL streaming.catch_up('v');
TABLE v;
TABLE visible;

-- Dead letters show the stream's rows, so rights to the view are not enough.
SET ROLE regress_reader;
TABLE v;
CALL streaming.catch_up('v');
TABLE streaming.rejects;
SET ROLE regress_analyst;
GRANT SELECT ON v TO regress_reader;
SET ROLE regress_reader;
TABLE visible;
ALTER CONTINUOUS VIEW v PAUSE;

-- An owner without rights to the stream reads nothing, and loses nothing.
RESET ROLE;
ALTER CONTINUOUS VIEW v OWNER TO regress_reader;
INSERT INTO s VALUES (-1);
DO $$ BEGIN
    WHILE NOT EXISTS (SELECT FROM streaming.views WHERE status = 'retrying') LOOP
        PERFORM pg_sleep(0.01);
    END LOOP;
END $$;
SELECT owner, rows_in, last_error FROM streaming.views;
GRANT SELECT ON s TO regress_reader;
CALL streaming.catch_up('v');
SELECT * FROM v ORDER BY 1;

DROP SCHEMA privileges_test CASCADE;
DROP ROLE regress_producer, regress_analyst, regress_reader;
