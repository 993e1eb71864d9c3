SET client_min_messages = warning;
CREATE EXTENSION IF NOT EXISTS streaming;
CREATE SCHEMA dependencies_test;
SET search_path = dependencies_test, public;
SET TimeZone = 'UTC';
SET DateStyle = 'ISO';
\pset format unaligned
\pset footer off

CREATE VIEW remains AS
SELECT (SELECT string_agg(relid::text, ', ' ORDER BY id) FROM streaming.objects) AS objects,
       (SELECT count(*) FROM streaming.inputs) AS inputs,
       (SELECT count(*) FROM pg_class
        WHERE relnamespace = 'streaming'::regnamespace AND relname ~ '^(state|pushed|definition)_[0-9_]+$') AS parts;
CREATE FUNCTION twice(x int) RETURNS int IMMUTABLE RETURN x * 2;
CREATE STREAM s (x int);
CREATE CONTINUOUS VIEW v AS SELECT sum(twice(x)) FROM s;
INSERT INTO s VALUES (1);
CALL streaming.catch_up('v');
TABLE remains;
DROP STREAM s;
DROP FUNCTION twice;

-- These would be gone at the end of the session.
\set VERBOSITY terse
CREATE DOMAIN pg_temp.fleeting AS int;
CREATE STREAM bad (x pg_temp.fleeting);
CREATE CONTINUOUS VIEW bad AS SELECT x FROM s WHERE x::pg_temp.fleeting > 0;
\set VERBOSITY default

-- Names do not matter.
CREATE SCHEMA elsewhere;
ALTER STREAM s RENAME TO renamed;
ALTER TABLE renamed RENAME x TO y;
ALTER FUNCTION twice RENAME TO double;
ALTER CONTINUOUS VIEW v RENAME TO w;
ALTER TABLE w RENAME sum TO total;
ALTER TABLE w SET SCHEMA elsewhere;
VACUUM FULL elsewhere.w;
INSERT INTO renamed (y) VALUES (2);
CALL streaming.catch_up('elsewhere.w');
TABLE elsewhere.w;

-- What is rolled back never happened.
BEGIN;
DROP STREAM renamed CASCADE;
CREATE STREAM s (x int);
CREATE CONTINUOUS VIEW v AS TABLE s;
ROLLBACK;
INSERT INTO renamed VALUES (3);
CALL streaming.catch_up('elsewhere.w');
TABLE elsewhere.w;
TABLE remains;

-- However an object goes, all of it goes.
DROP SCHEMA elsewhere CASCADE;
CREATE CONTINUOUS VIEW v AS SELECT sum(double(y)) FROM renamed;
DROP FUNCTION double CASCADE;
TABLE remains;
CREATE ROLE regress_leaver;
CREATE CONTINUOUS VIEW v AS SELECT count(*) FROM renamed;
ALTER STREAM renamed OWNER TO regress_leaver;
DROP OWNED BY regress_leaver CASCADE;
DROP ROLE regress_leaver;
TABLE remains;

CREATE STREAM s (x int);
CREATE CONTINUOUS VIEW v AS SELECT count(*) FROM s;
CALL streaming.catch_up('v');
DROP EXTENSION streaming CASCADE;
SELECT to_regclass('s') AS s, to_regclass('v') AS v, to_regnamespace('streaming') AS schema;
CREATE STREAM s (x int);
CREATE EXTENSION streaming SCHEMA public;
CREATE STREAM s (x int);
CREATE CONTINUOUS VIEW v AS SELECT count(*) FROM s;
INSERT INTO s VALUES (1);
CALL streaming.catch_up('v');
TABLE v;

DROP SCHEMA dependencies_test CASCADE;
