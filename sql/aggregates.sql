SET client_min_messages = warning;
CREATE EXTENSION IF NOT EXISTS streaming;
CREATE SCHEMA aggregates_test;
SET search_path = aggregates_test, public;
SET TimeZone = 'UTC';
SET DateStyle = 'ISO';
\pset format unaligned
\pset footer off

CREATE STREAM s (k text, x int, ts timestamptz, WATERMARK FOR ts AS ts);

-- Groups enter and leave by HAVING and by LIMIT.
CREATE CONTINUOUS VIEW filtered AS
SELECT k, sum(x), count(*) FILTER (WHERE x < 0) AS negative FROM s GROUP BY k HAVING sum(x) > 2;
CREATE CONTINUOUS VIEW best AS SELECT k FROM s GROUP BY k ORDER BY sum(x) DESC NULLS LAST LIMIT 2;

CREATE CONTINUOUS VIEW appended WITH (mode = 'append') AS
SELECT window_start, sum(x) FROM s, tumble(ts, '1 day') GROUP BY 1;
CREATE CONTINUOUS VIEW updated WITH (mode = 'update') AS
SELECT window_start, sum(x) FROM s, tumble(ts, '1 day') GROUP BY 1;
CREATE CONTINUOUS VIEW completed WITH (mode = 'complete') AS
SELECT window_start, sum(x) FROM s, tumble(ts, '1 day') GROUP BY 1;
CREATE VIEW modes AS
SELECT window_start, a.sum AS append, u.sum AS update, c.sum AS complete
FROM appended a FULL JOIN updated u USING (window_start) FULL JOIN completed c USING (window_start)
ORDER BY 1;
CREATE PROCEDURE catch_up_all() LANGUAGE plpgsql AS $$
DECLARE
    view text;
BEGIN
    FOREACH view IN ARRAY ARRAY(SELECT name FROM streaming.views) LOOP
        CALL streaming.catch_up(view);
    END LOOP;
END $$;

INSERT INTO s VALUES ('a', 5, '2020-01-01'), ('b', 3, '2020-01-01'), (NULL, 1, '2020-01-01');
CALL catch_up_all();
SELECT * FROM filtered ORDER BY 1;
SELECT * FROM best ORDER BY 1;
TABLE modes;

INSERT INTO s VALUES ('a', -4, '2020-01-01'), (NULL, 7, '2020-01-02'), ('c', NULL, '2020-01-02');
CALL catch_up_all();
SELECT * FROM filtered ORDER BY 1;
SELECT * FROM best ORDER BY 1;
TABLE modes;

-- This row is late, except in complete mode and where there is no window.
INSERT INTO s VALUES ('a', 100, '2020-01-01');
CALL catch_up_all();
SELECT * FROM filtered ORDER BY 1;
SELECT * FROM best ORDER BY 1;
TABLE modes;
SELECT name, late_rows, state_rows FROM streaming.views ORDER BY 1;

DROP SCHEMA aggregates_test CASCADE;
