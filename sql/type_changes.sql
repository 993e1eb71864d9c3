SET client_min_messages = warning;
CREATE EXTENSION IF NOT EXISTS streaming;
CREATE SCHEMA type_changes_test;
SET search_path = type_changes_test, public;
SET TimeZone = 'UTC';
SET DateStyle = 'ISO';
\pset format unaligned
\pset footer off

\set VERBOSITY terse
CREATE TYPE mood AS ENUM ('sad', 'glad');
CREATE DOMAIN amount AS int;
CREATE DOMAIN label AS text;
CREATE TYPE inner_row AS (m mood, n amount);
CREATE TYPE outer_row AS (items inner_row[]);
CREATE TABLE parent (a int);
CREATE TABLE child () INHERITS (parent);
CREATE STREAM s (o outer_row, c child, l label, x int);
INSERT INTO s VALUES (ROW(ARRAY[('sad', 1)::inner_row]), ROW(1), 'l', 1);

-- A stream cannot be a parent.
CREATE TABLE heir () INHERITS (s);
ALTER TABLE parent INHERIT s;

-- After any of these, that row would be misread, or not read at all.
ALTER TYPE inner_row ADD ATTRIBUTE extra int;
ALTER TYPE inner_row DROP ATTRIBUTE n;
ALTER TABLE parent ADD COLUMN b int;
ALTER TYPE mood RENAME VALUE 'sad' TO 'blue';
ALTER DOMAIN amount ADD CHECK (VALUE > 1);
DROP TYPE mood CASCADE;
DROP DOMAIN label CASCADE;
DROP TABLE child CASCADE;

-- PostgreSQL 15 refuses this one by itself, in other words.
DO $$ BEGIN
    ALTER TYPE inner_row ALTER ATTRIBUTE n TYPE date;
EXCEPTION WHEN feature_not_supported OR dependent_objects_still_exist THEN
    RAISE WARNING 'refused';
END $$;

-- These do no harm.
ALTER TYPE mood ADD VALUE 'fine' BEFORE 'glad';
ALTER TYPE inner_row RENAME ATTRIBUTE n TO number;
ALTER TABLE parent ALTER a SET DEFAULT 1;
TABLE s;

-- A new attribute would change the hashes by which groups are found.
CREATE TYPE key AS (x int);
CREATE CONTINUOUS VIEW v AS SELECT count(*) FROM s GROUP BY ROW(x)::key;
ALTER TYPE key ADD ATTRIBUTE y int;
DROP CONTINUOUS VIEW v;
ALTER TYPE key ADD ATTRIBUTE y int;

DROP SCHEMA type_changes_test CASCADE;
