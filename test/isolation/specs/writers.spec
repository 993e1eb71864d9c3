# A row counts when its writer commits, in whatever order writers began.

setup
{
    SET client_min_messages = warning;
    CREATE EXTENSION IF NOT EXISTS streaming;
    CREATE STREAM s (x int) WITH (retention = '0');
    CREATE CONTINUOUS VIEW v AS SELECT sum(x) FROM s;
}
teardown { DROP STREAM s CASCADE; }

session a
setup { BEGIN; }
step a_insert { INSERT INTO s VALUES (1); }
step a_commit { COMMIT; }
step a_rollback { ROLLBACK; }

session b
setup { BEGIN; }
step b_insert { INSERT INTO s VALUES (10); }
step b_commit { COMMIT; }

session reader
step catch_up { CALL streaming.catch_up('v'); }
step show { TABLE v; }

permutation a_insert b_insert b_commit catch_up show a_commit catch_up show
permutation a_insert b_insert a_insert a_commit catch_up show b_insert b_commit catch_up show
permutation a_insert b_insert b_commit a_rollback catch_up show
