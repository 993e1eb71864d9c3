SET client_min_messages = warning;
CREATE EXTENSION IF NOT EXISTS streaming;
CREATE SCHEMA plans_test;
SET search_path = plans_test, public;
SET TimeZone = 'UTC';
SET DateStyle = 'ISO';
SET IntervalStyle = 'postgres';
\pset format unaligned
\pset footer off

CREATE STREAM s (k text, x int, ts timestamptz, WATERMARK FOR ts AS ts - INTERVAL '5 seconds');
CREATE STREAM r (k text, x bigint, ts timestamptz, ends timestamptz, WATERMARK FOR ts AS ts);
CREATE STREAM timeless (k text, came timestamptz OPTIONS (metadata 'arrival'));
CREATE STREAM bare (k text);
CREATE TABLE t (k text, n int);
CREATE VIEW over_stream AS TABLE s;

-- The stages of a query that keep state, and what bounds each
CREATE FUNCTION state_of(query text, options text DEFAULT 'trigger = manual')
RETURNS TABLE (operation text, state text, bounded_by text) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('CREATE CONTINUOUS VIEW v WITH (%s) AS %s', options, query);
    RETURN QUERY SELECT e.operation, e.state, e.bounded_by FROM streaming.explain('v') e
                 WHERE e.state IS NOT NULL;
    DROP CONTINUOUS VIEW v;
END $$;
\pset tuples_only on
SELECT * FROM state_of($$SELECT s.k FROM s JOIN r ON s.x = r.x
    AND r.ts BETWEEN s.ts - INTERVAL '1 minute' AND s.ts + INTERVAL '1 hour'$$);
SELECT * FROM state_of($$SELECT s.k FROM s JOIN r ON s.ts BETWEEN r.ts AND r.ends$$);
SELECT * FROM state_of($$SELECT s.k FROM s, r WHERE r.ts >= s.ts AND r.ts - s.ts <= '1 hour'$$);
SELECT * FROM state_of($$SELECT s.k FROM s, r, tumble(s.ts, '1 hour') a, tumble(r.ts, '1 hour') b
    WHERE a.window_end = b.window_end$$);
SELECT * FROM state_of($$SELECT s.k FROM s JOIN r
    ON date_trunc('hour', s.ts) = date_trunc('hour', r.ts)$$);
SELECT * FROM state_of($$SELECT upper(r.k) FROM s LEFT JOIN r
    ON date_trunc('hour', s.ts) = date_trunc('hour', r.ts)$$);
SELECT * FROM state_of($$SELECT upper(s.k) FROM r LEFT JOIN s ON s.ts BETWEEN r.ts AND r.ends$$);
SELECT * FROM state_of($$SELECT count(*) FROM s LEFT JOIN r USING (ts)
    GROUP BY date_trunc('hour', r.ts)$$, 'mode = append') WHERE operation ~ 'aggregate';
SELECT * FROM state_of($$SELECT upper(s.k) FROM s FULL JOIN r ON s.ts = r.ts$$)
    WHERE operation = 'remember';
SELECT * FROM state_of($$SELECT upper(k) FROM (SELECT s.k, s.ts FROM s FULL JOIN r ON s.ts = r.ts
    UNION ALL SELECT k, ts FROM s) u$$) WHERE operation = 'remember';
SELECT * FROM state_of($$SELECT k FROM s JOIN r USING (k)$$);
SELECT * FROM state_of($$SELECT k FROM s JOIN r USING (k)$$, $$state_ttl = '1 day'$$);
SELECT * FROM state_of($$SELECT DISTINCT k, ts FROM s$$);
SELECT * FROM state_of($$SELECT DISTINCT k FROM s$$, $$state_ttl = '1 day'$$);
SELECT * FROM state_of($$SELECT DISTINCT ON (k) k, x FROM s ORDER BY k, ts$$, 'mode = append');
SELECT * FROM state_of($$SELECT k, count(*) FROM s, session(ts, '1 hour') GROUP BY k, window_start$$);
SELECT * FROM state_of($$SELECT count(DISTINCT k), percentile_cont(0.5) WITHIN GROUP (ORDER BY x)
    FROM s, tumble(ts, '1 hour') GROUP BY window_start$$);
SELECT * FROM state_of($$SELECT max(n), sum(n) FROM (SELECT count(*) AS n FROM s GROUP BY k) g$$);
SELECT * FROM state_of($$SELECT lag(x) OVER (PARTITION BY k ORDER BY ts) FROM s$$, 'mode = append');
SELECT * FROM state_of($$SELECT count(*) FROM timeless, tumble(came, '1 hour') GROUP BY window_end$$);
\pset tuples_only off

CREATE CONTINUOUS VIEW best AS
SELECT window_end, k, n, place FROM (
    SELECT window_end, k, count(*) AS c, rank() OVER (PARTITION BY window_end ORDER BY count(*) DESC) AS place
    FROM (SELECT k, ts FROM s UNION ALL SELECT k, ts FROM r) u, hop(ts, '1 hour', '5 minutes')
    GROUP BY window_end, k) ranked
JOIN t USING (k) WHERE place <= 3;
SELECT * FROM streaming.explain('best');
SELECT * FROM streaming.explain('s');

-- A notice names a table that no index would spare from being read for each row.
CREATE TABLE keyed (k text PRIMARY KEY, n int);
RESET client_min_messages;
SELECT FROM state_of($$SELECT x FROM s JOIN keyed USING (k) WHERE x > (SELECT avg(n) FROM t)$$);
SELECT FROM state_of($$SELECT x FROM s LEFT JOIN keyed ON n = x$$);
SELECT FROM state_of($$SELECT x FROM s WHERE EXISTS (SELECT FROM t WHERE n > x)$$);
SET client_min_messages = warning;

-- What could not be kept to its SELECT: joins
CREATE CONTINUOUS VIEW bad AS SELECT k FROM t LEFT JOIN s USING (k);
CREATE CONTINUOUS VIEW bad AS SELECT k FROM s FULL JOIN t USING (k);
CREATE CONTINUOUS VIEW bad AS SELECT k FROM s UNION ALL SELECT k FROM t;
CREATE CONTINUOUS VIEW bad AS SELECT k FROM s JOIN over_stream USING (k);
CREATE CONTINUOUS VIEW bad WITH (mode = 'append') AS SELECT k FROM s LEFT JOIN r USING (k);
CREATE CONTINUOUS VIEW bad AS SELECT s.k FROM s LEFT JOIN r ON r.k IN (SELECT k FROM t WHERE n = s.x);
CREATE CONTINUOUS VIEW bad AS SELECT k FROM s WHERE x > (SELECT n * random() FROM t);

-- Subqueries
CREATE CONTINUOUS VIEW bad AS
WITH RECURSIVE n (i) AS (SELECT x FROM s UNION SELECT i + 1 FROM n) TABLE n;

-- Sessions
SELECT * FROM session(now(), '1 minute');
CREATE CONTINUOUS VIEW bad AS SELECT k, window_end FROM s, session(ts, '1 minute');
CREATE CONTINUOUS VIEW bad AS
SELECT count(*) FROM s, session(ts, '1 minute') WHERE window_end > ts GROUP BY window_end;
CREATE CONTINUOUS VIEW bad AS
SELECT count(*) FROM s, session(ts, '1 minute') GROUP BY window_end - window_start;
CREATE CONTINUOUS VIEW bad AS
SELECT count(*) FROM (SELECT max(ts) AS ts FROM s GROUP BY k) g, session(ts, '1 minute')
GROUP BY window_end;

-- Rows that are never final, and state that cannot be timed
CREATE CONTINUOUS VIEW bad WITH (mode = 'append') AS
SELECT DISTINCT ON (k) k, x FROM s ORDER BY k, ts DESC;
CREATE CONTINUOUS VIEW bad WITH (mode = 'append') AS SELECT rank() OVER (ORDER BY x) FROM s;
CREATE CONTINUOUS VIEW bad WITH (mode = 'append') AS SELECT k, n FROM best;
CREATE CONTINUOUS VIEW bad AS SELECT k FROM s OFFSET 1;
CREATE CONTINUOUS VIEW bad WITH (state_ttl = '1 hour') AS SELECT DISTINCT k FROM bare;
CREATE CONTINUOUS VIEW bad AS
SELECT count(*) FROM (SELECT DISTINCT k FROM s) d JOIN timeless USING (k)
UNION ALL SELECT count(*) FROM timeless, tumble(came, '1 hour') GROUP BY window_end;

-- Tables are read with the rights of the view's owner, and under its policies.
CREATE ROLE regress_plans_owner;
GRANT ALL ON SCHEMA plans_test TO regress_plans_owner;
GRANT SELECT ON bare TO regress_plans_owner;
INSERT INTO t VALUES ('a', 1), ('a', 2), ('a', 3);
ALTER TABLE t ENABLE ROW LEVEL SECURITY;
CREATE POLICY odd ON t USING (n % 2 = 1);
SET ROLE regress_plans_owner;
CREATE CONTINUOUS VIEW joined AS SELECT k, n FROM bare JOIN t USING (k);
SELECT * FROM streaming.explain('best');
RESET ROLE;
GRANT SELECT ON t TO regress_plans_owner;
SET ROLE regress_plans_owner;
CREATE CONTINUOUS VIEW joined AS SELECT k, n FROM bare JOIN t USING (k);
RESET ROLE;
ALTER TABLE t ADD COLUMN later int;
INSERT INTO bare VALUES ('a');
CALL streaming.catch_up('joined');
SELECT * FROM joined ORDER BY n;

DROP SCHEMA plans_test CASCADE;
DROP ROLE regress_plans_owner;
