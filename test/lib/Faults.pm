# Faults: a small shop to break things around, and gates that hold a worker at a chosen point.
package Faults;

use v5.36;
use Exporter 'import';
use Harness qw(is_replicated);
use Test::More;
use Time::HiRes qw(time);

our @EXPORT_OK = qw(series shop trade is_intact count_events workers await_lock_wait seconds_for
  install_gates gate_row gate_copies gate_suspects close_gates open_gates await_held);

# A MySQL derived table whose column i counts from 1 to $count.
sub series ($count) {
    my $digits = join ' UNION ALL ', map { "SELECT $_ AS d" } 0 .. 9;
    my @places = 0 .. length($count - 1) - 1;
    my $number = join ' + ', 1, map { "p$_.d * " . 10**$_ } @places;
    my $from = join ', ', map { "($digits) p$_" } @places;
    return "(SELECT $number AS i FROM $from WHERE $number <= $count) series";
}

# A streaming replica of two tables: item, with ids 1 to 100, and journal, which has no key and so
# shows a change that is applied twice. The option "dsn" gives another way to the server.
sub shop ($mysql, $pg, $name, %options) {
    my $replica = Replica->new($mysql, $pg, $name);
    $replica->mysql->script(<<~"SQL");
        CREATE TABLE item (id INT PRIMARY KEY AUTO_INCREMENT, n INT NOT NULL, note TEXT);
        CREATE TABLE journal (n INT NOT NULL);
        INSERT INTO item SELECT i, 0, i FROM @{[ series(100) ]};
        INSERT INTO journal VALUES (0);
        SQL
    return $replica->call('add_source', [ $options{dsn} // $replica->mysql->dsn ])
      ->add_tables->wait;
}

# Commits one transaction that changes both tables of a shop, and item 1 among others.
sub trade ($replica) {
    my $session = $replica->mysql->session;
    $session->do($_)
      for 'BEGIN', 'UPDATE item SET n = n + 1 WHERE id <= 3',
      'DELETE FROM item WHERE id > 50 ORDER BY id LIMIT 1', 'INSERT INTO item (n) VALUES (0)',
      'INSERT INTO journal VALUES (1)', 'COMMIT';
    return $replica;
}

# Passes if the replica catches up and equals its source, with no second copy and no conflict.
sub is_intact ($replica, $name) {
    local $Test::Builder::Level = $Test::Builder::Level + 1;    ## no critic (ProhibitPackageVars)
    is_replicated($replica, $name);
    my @repaired = $replica->pg->column(<<~'SQL', $replica->name);
        SELECT format('%s: %s copies, %s conflicts', source_table, copies, conflicts)
        FROM mysql_cdc.tables WHERE source = ? AND (copies > 1 OR conflicts > 0)
        SQL
    return is("@repaired", '', '... with no second copy and no conflict');
}

sub count_events ($replica, $event) {
    return $replica->pg->value(
        'SELECT count(*) FROM mysql_cdc.events WHERE source = ? AND event = ?',
        $replica->name, $event);
}

# The ids of the cluster's workers of one kind: launcher, stream or copy.
sub workers ($pg, $kind) {
    return $pg->column('SELECT pid FROM pg_stat_activity WHERE backend_type = ?',
        "mysql_cdc $kind");
}

# Returns the id of the stream worker, once that waits for a lock of the given session.  It does
# so only once, and briefly, so a table that has backed off already is made to try again.
sub await_lock_wait ($replica, $holder) {
    return Harness::poll_until(
        'the stream worker to wait for a lock',
        sub {
            $replica->resume if $replica->pg->value(<<~'SQL', $replica->name);
                SELECT count(*) FROM mysql_cdc.tables WHERE source = ? AND last_error ~ 'lock timeout'
                SQL
            return $replica->source(
                "CASE WHEN $holder->{pg_pid} = ANY (pg_blocking_pids(pid)) THEN pid END");
        });
}

sub seconds_for ($code) {
    my $started = time;
    $code->();
    return time - $started;
}

# A gate is closed while a table has its name, so it outlasts a crash and no lock timeout opens it.
sub install_gates ($pg) {
    $pg->sql(<<~'SQL');
        CREATE TABLE public.closed_gate (name text PRIMARY KEY);
        CREATE FUNCTION public.pass_gate(gate text) RETURNS boolean LANGUAGE plpgsql AS $$
        BEGIN
          WHILE EXISTS (SELECT FROM public.closed_gate WHERE name = gate) LOOP
            PERFORM pg_sleep(0.05);
          END LOOP;
          RETURN true;
        END $$;
        CREATE FUNCTION public.gate_ddl() RETURNS event_trigger LANGUAGE plpgsql AS $$
        BEGIN
          PERFORM public.pass_gate(schema_name || ' ddl') FROM pg_event_trigger_ddl_commands();
        END $$;
        CREATE EVENT TRIGGER gate_ddl ON ddl_command_end WHEN TAG IN ('ALTER TABLE', 'CREATE INDEX')
          EXECUTE FUNCTION public.gate_ddl();
        ALTER EVENT TRIGGER gate_ddl ENABLE REPLICA;
        SQL
    return;
}

# The statement that makes the write of one row pass through the gate of the table's schema.
sub gate_row ($table, $id) {
    my ($schema) = split /\./, $table;
    return "ALTER TABLE $table ADD CHECK (id <> $id OR public.pass_gate('$schema')) NOT VALID";
}

# Until open_gates, no copy commits a chunk that takes it to that many rows.
sub gate_copies ($pg, $rows) {
    install_gates($pg);
    $pg->sql(<<~"SQL");
        ALTER TABLE mysql_cdc.table_progress ADD CHECK (rows_copied < $rows OR public.pass_gate('copy'))
        SQL
    return close_gates($pg, 'copy');
}

# From now on a worker that lists rows to be read again, as a comparison does with those that
# differ, passes through the gate "shop suspects", if its source is called shop.
sub gate_suspects ($pg) {
    return $pg->sql(<<~'SQL');
        CREATE FUNCTION public.source_of_worker() RETURNS text
          RETURN (SELECT split_part(application_name, ' ', 2) FROM pg_stat_get_activity(pg_backend_pid()));
        ALTER TABLE mysql_cdc.suspect_rows
          ADD CHECK (public.pass_gate(public.source_of_worker() || ' suspects'));
        SQL
}

# "shop" is the gate for that schema's rows, and "shop ddl" the one for its DDL.
sub close_gates ($pg, @names) {
    return $pg->sql('INSERT INTO public.closed_gate SELECT unnest(?::text[])', \@names);
}

sub open_gates ($pg) {
    return $pg->sql('DELETE FROM public.closed_gate');
}

# Returns the id of the replica's worker of that kind, once it stands at a gate.
sub await_held ($replica, $kind) {
    return $replica->pg->poll_until(<<~"SQL");
        SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep'
          AND backend_type = 'mysql_cdc $kind' AND application_name = 'mysql_cdc @{[ $replica->name ]}'
        SQL
}

1;
