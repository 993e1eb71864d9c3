SET client_min_messages = warning;
CREATE EXTENSION IF NOT EXISTS streaming;
RESET client_min_messages;

-- tumble() and hop() on ordinary tables
SET TimeZone = 'UTC';
SET DateStyle = 'ISO';
SET IntervalStyle = 'postgres';

-- The start is included, the end is not; a NULL or infinite time is in no window.
SELECT ts, w.*
FROM unnest('{2026-01-01 12:00:59.999999, 2026-01-01 12:01, NULL, infinity, -infinity}'::timestamptz[]) ts
LEFT JOIN tumble(ts, '1 minute') w ON true;

-- An untyped literal is a timestamptz; a timestamp stays one.
SELECT * FROM tumble('2026-01-01 12:00', '1 hour', '15 minutes');
SELECT * FROM hop(timestamp '2026-01-01 12:07', '10 minutes', '5 minutes');
SELECT tumble(timestamp '2026-01-01 12:07', size => '1 day', shift => NULL);

-- Before 1970, and a size that is no multiple of the slide
SELECT ts, window_start, window_end
FROM unnest('{1969-12-31 23:59:41, 1969-12-31 23:59:43}'::timestamptz[]) ts,
     hop(ts, '25 seconds', '10 seconds', '3 seconds');

-- Weeks and months, which ignore the session's zone
SET TimeZone = 'Pacific/Auckland';
SELECT size, shift, window_start AT TIME ZONE 'UTC' AS start, window_end AT TIME ZONE 'UTC' AS "end"
FROM (VALUES (interval '1 week', interval '0'), ('1 week', '-1 day'), ('2 weeks', '0'),
             ('30 days', '0'), ('1 month', '0'), ('1 month', '14 days 6 hours'),
             ('3 months', '0'), ('1 year', '0'), ('1 year', '3 months 5 days')) v (size, shift),
     tumble('2024-02-29 20:00Z', size, shift);
SET TimeZone = 'UTC';
SELECT window_start, window_end FROM hop('2026-02-10', '3 months', '1 month');

-- Local days of one event a minute
SELECT window_start, window_end, count(*)
FROM (SELECT generate_series(timestamptz '2026-03-28 23:00', '2026-03-30 21:59', '1 minute')
      UNION ALL
      SELECT generate_series(timestamptz '2026-10-24 22:00', '2026-10-26 22:59', '1 minute')) e (ts),
     tumble(ts, '1 day', time_zone => 'Europe/Paris')
GROUP BY 1, 2 ORDER BY 1;

-- Clock changes
CREATE TEMP TABLE changes (what text, zone text, at timestamptz);
INSERT INTO changes VALUES
    ('hour skipped', 'Europe/Paris', '2026-03-29 01:00'),
    ('hour repeated', 'Europe/Paris', '2026-10-25 01:00'),
    ('midnight skipped', 'America/Sao_Paulo', '2017-10-15 03:00'),
    ('back from midnight', 'America/Sao_Paulo', '2018-02-18 02:00'),
    ('midnight repeated', 'America/Havana', '2023-11-05 05:00'),
    ('back across midnight', 'America/St_Johns', '2006-10-29 02:31'),
    ('half hour skipped', 'Australia/Lord_Howe', '2023-09-30 15:30'),
    ('half hour repeated', 'Australia/Lord_Howe', '2023-04-01 15:00'),
    ('forward at 02:45', 'Pacific/Chatham', '2023-09-23 14:00'),
    ('from :30 to :45', 'Asia/Kathmandu', '1985-12-31 18:30'),
    ('day skipped', 'Pacific/Apia', '2011-12-30 10:00');

SELECT what, size, window_start AT TIME ZONE zone AS local_start,
       window_end AT TIME ZONE zone AS local_end, window_end - window_start AS length
FROM changes, unnest('{1 day, 1 hour}'::interval[]) size, tumble(at, size, time_zone => zone)
ORDER BY size DESC, at;

-- Properties.  Each query counts its cases and the wrong ones among them.
SELECT FROM setseed(0.25);
CREATE TEMP TABLE times AS
SELECT timestamptz '1970-01-01' + (random() - 0.5) * interval '73000 days' AS ts,
       ceil(random() * 5000) * interval '1.000001 seconds' AS slide,
       1 + random() * 4 AS slides,
       (random() - 0.5) * interval '100 hours' AS shift
FROM generate_series(1, 1000);

-- Without a zone, tumble() is date_bin(), and hop() gives each bin that is near enough.
SELECT count(*), count(*) FILTER (WHERE (window_start, window_end) <> (bin, bin + slide)) AS wrong
FROM times, tumble(ts, slide, shift), date_bin(slide, ts, timestamptz 'epoch' + shift) bin;

SELECT count(*), count(*) FILTER (WHERE
    ARRAY(SELECT (window_start, window_end) FROM hop(ts, slide * slides, slide, shift)) <>
    ARRAY(SELECT (s, s + slide * slides)
          FROM generate_series(t.window_start - 6 * slide, ts, slide) s
          WHERE s + slide * slides > ts)) AS wrong
FROM times, tumble(ts, slide, shift) t;

-- Calendar windows are those of date_trunc(), where midnight is unambiguous.
SELECT count(*), count(*) FILTER (WHERE window_start <> date_trunc(unit, ts, coalesce(zone, 'UTC'))
    OR window_end <> date_trunc(unit, window_start + size * 1.5, coalesce(zone, 'UTC'))) AS wrong
FROM (VALUES ('day', interval '1 day'), ('week', '1 week'), ('month', '1 month'),
             ('quarter', '3 months'), ('year', '1 year'), ('decade', '10 years')) u (unit, size),
     unnest('{NULL, America/Los_Angeles, Asia/Kathmandu, Australia/Lord_Howe}'::text[]) zone,
     times, tumble(ts, size, time_zone => zone)
WHERE ts > '1970-01-01';

-- Around each clock change, tumbling windows partition the time line.
CREATE TEMP TABLE nearby AS
SELECT what, zone, at + step * interval '20 minutes' - nudge AS ts
FROM changes, generate_series(-78, 78) step, unnest('{0, 1 microsecond}'::interval[]) nudge;

SELECT count(DISTINCT (what, size, shift)), count(*) FILTER (WHERE NOT holds OR next <> window_end) AS wrong
FROM (SELECT what, size, shift, window_end,
             bool_and(ts >= window_start AND ts < window_end) AS holds,
             (SELECT n.window_start FROM tumble(w.window_end, size, shift, zone) n) AS next
      FROM unnest('{7 minutes, 1 hour, 2 hours, 5 hours, 1 day, 36 hours, 1 month}'::interval[]) size,
           unnest('{0, 150 minutes}'::interval[]) shift, nearby, tumble(ts, size, shift, zone) w
      GROUP BY what, zone, size, shift, window_start, window_end) s;

-- A hopping window has one end, and gets all the times between its bounds and no others.
WITH windows AS (
    SELECT what, size, slide, window_start, min(window_end) AS window_end,
           count(DISTINCT window_end) AS ends, count(*) AS times
    FROM (VALUES (interval '1 hour', interval '15 minutes'), ('100 minutes', '1 hour'),
                 ('6 hours', '3 hours'), ('1 day', '5 hours'), ('2 days', '1 day')) v (size, slide),
         nearby, hop(ts, size, slide, time_zone => zone)
    GROUP BY 1, 2, 3, 4),
timelines AS (SELECT what, array_agg(ts ORDER BY ts) AS line FROM nearby GROUP BY what)
SELECT count(DISTINCT (what, size)), count(*) FILTER (WHERE ends <> 1 OR times <>
    width_bucket(window_end - interval '1 microsecond', line) -
    width_bucket(window_start - interval '1 microsecond', line)) AS wrong
FROM windows JOIN timelines USING (what);

-- Short windows keep their length through a change by whole slides.
SELECT DISTINCT window_end - window_start AS length
FROM nearby, hop(ts, '1 hour', '15 minutes', time_zone => zone)
WHERE zone <> 'America/St_Johns';

DROP TABLE changes, times, nearby;

-- The ends of the timestamp range
SELECT window_start, window_end FROM tumble('4714-11-24 00:00 BC', '1 day');
SELECT window_start, window_end FROM tumble('294276-11-30', '1 month', time_zone => 'Asia/Tokyo');
SELECT * FROM tumble('4714-11-24 00:00 BC', '1 month');
\echo :LAST_ERROR_SQLSTATE
SELECT * FROM tumble('294276-12-31 23:59:59', '1 second');
SELECT * FROM tumble('294276-12-31 23:59:59', '1 hour', time_zone => 'Europe/Paris');
SELECT * FROM hop('294276-01-01', '10000 years', '1000 years', time_zone => 'Europe/Paris');
SELECT * FROM hop('294276-01-01', '1000000 days', '100000 days');

-- Arguments that make no windows
SELECT * FROM tumble(NULL, '0');
\echo :LAST_ERROR_SQLSTATE
SELECT * FROM tumble(now(), '-1 month');
SELECT * FROM tumble(now(), NULL);
SELECT * FROM tumble(now(), '1 month 1 day');
SELECT * FROM tumble(now(), '178000000 years');
SELECT * FROM tumble(now(), '1 day', '-2000000000 days');
SELECT * FROM tumble(now(), '1 day', '1 month');
SELECT * FROM tumble(now(), '1 day', time_zone => 'Europe/Parris');
SELECT * FROM tumble(now(), '1 day', time_zone => 'PDT');
SELECT * FROM tumble(localtimestamp, '1 day', time_zone => 'Europe/Paris');
SELECT * FROM hop(now(), '1 hour', '0');
SELECT * FROM hop(now(), '1 hour', NULL);
SELECT * FROM hop(now(), '5 minutes', '1 hour');
SELECT * FROM hop(now(), '1 month', '1 day');
SELECT * FROM hop(now(), '100001 seconds', '1 second');
SELECT count(*) FROM hop(now(), '100000 seconds', '1 second');
