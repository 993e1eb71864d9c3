# PAUSE and DROP wait for the batch under way, which an advisory lock holds up here.

setup
{
    SET client_min_messages = warning;
    CREATE EXTENSION IF NOT EXISTS streaming;
    CREATE FUNCTION gate(x int) RETURNS int STABLE LANGUAGE plpgsql AS $$
    BEGIN
        PERFORM pg_advisory_xact_lock_shared(1);
        RETURN x;
    END $$;
    CREATE PROCEDURE await_waiters(n int) LANGUAGE plpgsql AS $$
    BEGIN
        WHILE (SELECT count(*) FROM pg_locks WHERE NOT granted) < n LOOP
            PERFORM pg_sleep(0.005);
        END LOOP;
    END $$;
    CREATE STREAM s (x int);
    CREATE CONTINUOUS VIEW v AS SELECT sum(gate(x)) FROM s;
}
teardown
{
    DROP STREAM IF EXISTS s CASCADE;
    DROP ROUTINE gate, await_waiters;
}

session keeper
setup { DO $$ BEGIN PERFORM pg_advisory_lock(1); END $$; }
step insert { INSERT INTO s VALUES (1); }
step await_batch { CALL await_waiters(1); }
step open { CALL await_waiters(2); SELECT pg_advisory_unlock(1); }

session owner
setup { SET client_min_messages = warning; }
step pause { ALTER CONTINUOUS VIEW v PAUSE; }
step drop_view { DROP CONTINUOUS VIEW v; }
step drop_stream { DROP STREAM s CASCADE; }
step show { TABLE v; }
step readers { SELECT count(*) FROM streaming.positions; }

permutation insert await_batch pause(*) open show
permutation insert await_batch drop_view(*) open readers
permutation insert await_batch drop_stream(*) open readers
