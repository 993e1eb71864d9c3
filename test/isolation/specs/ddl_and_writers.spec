# CREATE, PAUSE and DROP while a writer's transaction is open, and the other way round.

setup
{
    SET client_min_messages = warning;
    CREATE EXTENSION IF NOT EXISTS streaming;
    CREATE STREAM s (x int);
}
teardown { DROP STREAM IF EXISTS s CASCADE; }

session writer
step begin_writer { BEGIN; }
step insert { INSERT INTO s VALUES (1); }
step commit_writer { COMMIT; }

session owner
setup { SET client_min_messages = warning; }
step begin_owner { BEGIN; }
step create { CREATE CONTINUOUS VIEW v AS SELECT sum(x) FROM s; }
step create_latest { CREATE CONTINUOUS VIEW v WITH (starting_offsets = 'latest') AS SELECT sum(x) FROM s; }
step pause { ALTER STREAM s PAUSE; }
step resume { ALTER STREAM s RESUME; }
step drop { DROP STREAM s CASCADE; }
step commit_owner { COMMIT; }
step rollback_owner { ROLLBACK; }
step catch_up { CALL streaming.catch_up('v'); }
step show { TABLE v; }

permutation begin_writer insert create catch_up show commit_writer catch_up show
permutation begin_owner create insert commit_owner catch_up show
permutation insert begin_owner create_latest insert commit_owner catch_up show
permutation create begin_writer insert pause commit_writer resume catch_up show
permutation create begin_writer insert drop commit_writer
permutation create begin_owner drop insert commit_owner
permutation create begin_owner drop insert rollback_owner catch_up show
