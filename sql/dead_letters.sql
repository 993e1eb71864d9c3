SET client_min_messages = warning;
CREATE EXTENSION IF NOT EXISTS streaming;
CREATE SCHEMA dead_letters_test;
SET search_path = dead_letters_test, public;
SET TimeZone = 'UTC';
SET DateStyle = 'ISO';
\pset format unaligned
\pset footer off

CREATE STREAM s (k text, a int, b int, ts timestamptz, WATERMARK FOR ts AS ts);
CREATE VIEW letters AS
SELECT name, reason, message_offset, convert_from(payload, 'UTF8') AS payload, error
FROM streaming.dead_letters ORDER BY 1, 3;

-- A row that fails leaves no trace in any aggregate.
CREATE CONTINUOUS VIEW quotients AS SELECT k, count(*), sum(a / b) FROM s GROUP BY k;
CREATE CONTINUOUS VIEW strict WITH (on_error = 'stop') AS SELECT a / b AS quotient FROM s;
INSERT INTO s VALUES ('x', 6, 2), ('x', 1, 0), ('y', 1, 0), ('x', 8, 2);
CALL streaming.catch_up('quotients');
TABLE quotients;
CALL streaming.catch_up('strict');
SELECT status, rows_in, last_error IS NOT NULL AS has_error FROM streaming.views WHERE name = 'strict';
ALTER CONTINUOUS VIEW strict SET (on_error = 'skip');
ALTER CONTINUOUS VIEW strict RESUME;
CALL streaming.catch_up('strict');
SELECT * FROM strict ORDER BY 1;
TABLE letters;
DROP CONTINUOUS VIEW quotients, strict;

-- A group whose result fails has no row until later input mends it.
CREATE CONTINUOUS VIEW ratios AS SELECT k, sum(a) / sum(b) AS ratio FROM s GROUP BY k;
CALL streaming.catch_up('ratios');
TABLE ratios;
INSERT INTO s VALUES ('y', 9, 2), ('x', 0, -4);
CALL streaming.catch_up('ratios');
TABLE ratios;
SELECT payload, error FROM letters ORDER BY 1;
DROP CONTINUOUS VIEW ratios;

-- A row that is late for one of its windows still counts in the others.
CREATE CONTINUOUS VIEW hopped AS SELECT window_end, sum(a) FROM s, hop(ts, '2 days', '1 day') GROUP BY 1;
INSERT INTO s VALUES ('x', 1, 1, '2020-01-05');
CALL streaming.catch_up('hopped');
INSERT INTO s VALUES ('x', 2, 1, '2020-01-04'), ('x', 4, 1, '2020-01-01');
CALL streaming.catch_up('hopped');
SELECT * FROM hopped ORDER BY 1;
TABLE letters;

-- A row that only fails when it is merged with stored state
CREATE STREAM spans (i interval);
CREATE CONTINUOUS VIEW summed AS SELECT count(*), extract(year FROM sum(i)) AS years FROM spans;
INSERT INTO spans VALUES ('100000000 years');
CALL streaming.catch_up('summed');
INSERT INTO spans VALUES ('1 year'), ('2 years'), ('100000000 years'), ('4 years');
CALL streaming.catch_up('summed');
TABLE summed;
SELECT message_offset, error FROM letters WHERE name = 'summed';

-- The row that does not fit the stored state is to blame, not the rows that do not fit it.
CREATE STREAM pairs (p int[]);
CREATE CONTINUOUS VIEW stacked AS SELECT array_agg(p) FROM pairs;
INSERT INTO pairs VALUES ('{1,2}');
CALL streaming.catch_up('stacked');
INSERT INTO pairs VALUES ('{0}'), ('{3,4}'), ('{0,0,0}'), ('{5,6}');
CALL streaming.catch_up('stacked');
TABLE stacked;
SELECT payload FROM letters WHERE name = 'stacked' ORDER BY message_offset;

DROP SCHEMA dead_letters_test CASCADE;
