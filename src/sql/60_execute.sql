
-- No SET clause: a continuous view keeps the search_path and settings of its creator.
CREATE FUNCTION streaming.execute(statement text) RETURNS void
    LANGUAGE c STRICT VOLATILE PARALLEL UNSAFE
    AS 'MODULE_PATHNAME', 'syntax_execute';

COMMENT ON FUNCTION streaming.execute(text) IS
    'run CREATE STREAM and the related statements, with or without streaming.native_syntax';
