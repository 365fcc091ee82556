# Everything at once: while clients write to tables that cascade into each other, those are altered,
# renamed, swapped, copied slowly and blocked, the log is purged, and workers are killed.
#
# A seed is one source, and has three acts, of which the first has the first copy. After each act
# the mirrors must equal MySQL, and so must what a history or a feed rebuilds. After the later ones
# those must also have each logged change once and in order.
#
# SEED is the first seed, and SEEDS their number. Several run side by side, so that their waits
# overlap. A seed fixes its tables and what befalls them, but not how that meets the writers.
use v5.36;
use Digest::MD5 qw(md5);
use Harness qw(servers poll_until);
use List::Util qw(min);
use RandomTraffic;
use RandomValue qw(pick between);
use Replay qw(history_changes feed_changes rebuild row_faults ledger_faults);
use Test::More;

my $SIDE_BY_SIDE = 8;
my $ACTS = 3;
my $STEPS = 7;    # of an act; the last two only let the writers run
my $FIRST_SEED = $ENV{SEED} // 1;
my $LAST_SEED = $FIRST_SEED + ($ENV{SEEDS} // $SIDE_BY_SIDE) - 1;

# The reasons for a copy that may skip logged changes.
my $SKIPS_LOG = join '|', 'place in the binary log was lost', 'log no longer reaches back',
  'logged changes were passed over';

my ($server, $pg) = servers(pg => { settings => { max_worker_processes => 4 * $SIDE_BY_SIDE } });
my $session = postgres_session();

# No call may wait for a target that the test itself has blocked.
sub postgres_session () {
    my $opened = $pg->session;
    $opened->do(sprintf q{SET client_min_messages = error; SET lock_timeout = '%d s'},
        Process::patience());
    return $opened;
}

# A table that is copied again and again would wait longer each time.
$session->do(<<~'SQL');
    CREATE FUNCTION forget_copies() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN
      NEW.recent_copies = 0;
      RETURN NEW;
    END $$;
    CREATE TRIGGER forget_copies BEFORE UPDATE OF recent_copies ON mysql_cdc.table_progress
      FOR EACH ROW EXECUTE FUNCTION forget_copies();
    ALTER TABLE mysql_cdc.table_progress ENABLE ALWAYS TRIGGER forget_copies;
    SQL

# Perl's dice fall much alike after seeds that are close together.
sub seed_dice (@numbers) { return srand unpack 'N', md5("@numbers") }

sub call ($play, $function, @positional) {
    my $named = ref $positional[-1] ? pop @positional : {};
    my @names = sort keys %$named;
    my $arguments = join ', ', ('?') x (1 + @positional), map { "$_ => ?" } @names;
    return $session->do("SELECT mysql_cdc.$function($arguments)",
        undef, $play->{name}, @positional, @$named{@names});
}

sub run_ddl ($play, @statements) {
    push $play->{story}->@*, map { "  $_" } @statements;
    for my $statement (@statements) {
        my $try = sub {
            eval { $play->{mysql}->do($statement) }
              || $@ !~ /deadlock|lock wait/i && die $@;
        };
        poll_until("$statement to get its locks", $try);
    }
    return;
}

sub target_of ($play, $table) {
    return scalar $session->selectrow_array(<<~'SQL', undef, $play->{name}, $table->{label});
        SELECT target::text FROM mysql_cdc.tables WHERE source = ? AND starts_with(source_table, ?)
        SQL
}

# A column that goes and comes back may get another name in the target.
sub query_of_target ($play, $table) {
    my $list = $session->selectrow_array(<<~'SQL', undef, $play->{name}, $table->{name});
        SELECT string_agg(format('%I AS %I', target_column, coalesce(source_column, target_column)), ', ')
        FROM mysql_cdc.columns WHERE source = ? AND source_table = ?
        SQL
    return "SELECT *, $list FROM @{[ target_of($play, $table) ]} t";
}

sub limit_copy_rate ($rate) {
    $session->do($_)
      for "ALTER SYSTEM SET mysql_cdc.max_copy_rate = '$rate'", 'SELECT pg_reload_conf()';
    return;
}

sub filter_of ($table) { return $table->{divisor} ? "stamp % $table->{divisor} <> 0" : '' }

sub passes_filter ($divisor, $row) { return !$divisor || $row->{stamp} % $divisor }

# What may befall a table. Each returns nothing, or a function that ends it some steps later.

sub add_column ($play, $table) {
    my $name = 'extra' . ++$play->{column_count};
    my $kind = pick('DEFAULT 7', 'DEFAULT 7 FIRST', 'AS (stamp % 97) STORED', 'AS (stamp % 97)');
    push $table->{extras}->@*, $name;
    $table->{got_unknown_values} = 1 if $kind =~ /^AS/;
    $play->{has_virtual_column} = 1 if $kind =~ /\)$/;
    return run_ddl($play, "ALTER TABLE $table->{name} ADD $name INT $kind");
}

sub drop_column ($play, $table) {
    my $name = shift $table->{extras}->@* // return add_column($play, $table);
    return run_ddl($play, "ALTER TABLE $table->{name} DROP $name");
}

# CHAR loses trailing spaces. Rounding would stop a table that keeps its past.
sub convert_column ($play, $table) {
    my $may_round = !$table->{twin} && $table->{mode} =~ /mirror|none/;
    my $column = pick(
        'note CHAR(90)',
        'note CHAR(90)',
        'note VARCHAR(90)',
        'n VARCHAR(9)', 'n BIGINT', $may_round ? ('amount DECIMAL(8, 1)') x 2 : ());
    return run_ddl($play, "ALTER TABLE $table->{name} MODIFY $column");
}

sub empty_table ($play, $table) {
    return if $play->{traffic}->children_of($table);
    return run_ddl($play, "TRUNCATE $table->{name}");
}

# A table whose rename is purged from the log is rightly taken for dropped.
sub rename_table ($play, $table) {
    return if $play->{may_lose_log};
    my $old = $table->{name};
    $table->{name} = RandomTraffic::other_name($table);
    return run_ddl($play, "RENAME TABLE $old TO $table->{name}");
}

sub trade_names ($play, $) {
    my ($one, $other) = grep { $_->{twin} } $play->{traffic}->tables;
    ($one->{extras}, $other->{extras}) = ($other->{extras}, $one->{extras});
    $_->{got_unknown_values} = 1 for $one, $other;
    $play->{has_wrong_rows} = 1;
    return run_ddl($play,
        "RENAME TABLE $one->{name} TO spare, $other->{name} TO $one->{name}, spare TO $other->{name}"
    );
}

# As an online schema change does, but that the shadow misses the latest writes.
sub swap_in_shadow ($play, $table) {
    return if $play->{traffic}->children_of($table);
    my $columns = join ', ', RandomTraffic::lasting_columns(), 'amount';
    my $shadow = { name => 'shadow', extras => $table->{extras} };
    run_ddl($play, "CREATE TABLE shadow LIKE $table->{name}");
    add_column($play, $shadow);
    $table->{got_unknown_values} = 1;
    $play->{has_wrong_rows} = 1;
    return run_ddl(
        $play,
        "INSERT INTO shadow ($columns) SELECT $columns FROM $table->{name}",
        "RENAME TABLE $table->{name} TO spare, shadow TO $table->{name}",
        'DROP TABLE spare');
}

sub write_as_text ($play, $table) {
    $play->{has_wrong_rows} = 1;
    return $play->{traffic}->change_with('binlog_format = STATEMENT', $table);
}

sub write_unlogged ($play, $table) {
    $play->{has_wrong_rows} = 1;
    $play->{traffic}->change_with('sql_log_bin = 0', $table);
    return sub { resync($play, $_) for $play->{traffic}->family_of($table) };
}

# The stream may have yet to learn of a rename.
sub call_for_table ($play, $function, $table, @options) {
    my $try = sub {
        my ($name) = $session->selectrow_array(<<~'SQL', undef, $play->{name}, $table->{label});
            SELECT source_table FROM mysql_cdc.tables WHERE source = ? AND starts_with(source_table, ?)
            SQL
        eval { call($play, $function, $name, @options) } || $@ !~ /is not replicated/ && die $@;
    };
    poll_until("$function to find its table", $try);
    return;
}

sub resync ($play, $table) { return call_for_table($play, 'resync', $table) }

sub resync_all ($play, $) {
    call($play, 'resync');
    return;
}

sub block_target ($play, $table) {
    my $holder = $pg->session;
    my $mode = pick('ACCESS SHARE', 'SHARE', 'ACCESS EXCLUSIVE');
    my $target = target_of($play, $table);

    # The stream may hold the target, or rename it at this very moment.
    $holder->{RaiseError} = 0;
    $holder->do("BEGIN; SET lock_timeout = '200ms'; LOCK $target IN $mode MODE");
    return sub { $holder->disconnect };
}

sub pause ($play, $) {
    call($play, 'pause');
    return sub { call($play, 'resume') };
}

sub terminate_workers ($play, $) {
    $session->do(<<~'SQL', undef, "mysql_cdc $play->{name}", pick('%', '%stream', '%copy'));
        SELECT pg_terminate_backend(pid) FROM pg_stat_activity
        WHERE application_name = ? AND backend_type LIKE ?
        SQL
    return;
}

sub drop_connection ($play, $) {
    my $id = pick(
        $server->column(
            q{SELECT id FROM information_schema.processlist WHERE user = 'cdc' AND db = ?},
            $play->{name}));
    $server->error("KILL $id") if $id;
    return;
}

# These two befall all the seeds that run side by side.

sub crash_postgres (@) {
    $pg->crash;
    $pg->start;
    $session = postgres_session();
    return;
}

sub purge_log ($play, $table) {
    my $resume = pause($play, $table);
    return sub {
        $server->sql('FLUSH BINARY LOGS');
        $server->purge_binlogs;
        $resume->();
    };
}

my %MISHAPS = (
    'add a column to' => \&add_column,
    'drop a column of' => \&drop_column,
    'convert a column of' => \&convert_column,
    'truncate' => \&empty_table,
    'rename' => \&rename_table,
    'let the twins trade names, not' => \&trade_names,
    'swap a shadow in for' => \&swap_in_shadow,
    'write as text to' => \&write_as_text,
    'write unlogged to' => \&write_unlogged,
    'resync' => \&resync,
    'resync all with' => \&resync_all,
    'block' => \&block_target,
    'pause' => \&pause,
    'terminate the workers of' => \&terminate_workers,
    'drop a connection of' => \&drop_connection);

sub begin_play ($seed) {
    seed_dice($seed);
    my $mysql = $server->create_database("seed$seed");
    my $play = {
        seed => $seed,
        name => $mysql->database,
        mysql => $mysql->session,
        traffic => RandomTraffic->new($mysql),
        minimal_share => pick(0, 0.3, 1),
        story => [],
        endings => [],
        faults => []
    };

    # MariaDB does not see the deadlock of an ALTER with a writer that has locked a child's row.
    $play->{mysql}->do('SET innodb_lock_wait_timeout = 1');
    $session->begin_work;
    call($play, 'add_source', $mysql->dsn);
    for my $table ($play->{traffic}->tables) {
        $table->{mode} =
          pick(qw(mirror mirror mirror history history none), $table->{key} ? 'soft_delete' : ());
        $table->{feed} = $table->{mode} eq 'none' || rand() < 0.4 ? 1 : 0;
        $table->{divisor} = ($table->{twin} // {})->{divisor} // pick(0, 0, 0, 3);
        $table->{extras} = [];
        call($play, 'add_table', $table->{name},
            { %$table{qw(mode feed)}, $table->{divisor} ? (row_filter => filter_of($table)) : () });
        push $play->{story}->@*, "$table->{name}: mode $table->{mode}, feed $table->{feed}, "
          . "filter '@{[ filter_of($table) ]}', $table->{definition}";
    }
    call($play, 'pause');
    $session->commit;
    return $play;
}

sub end_mishaps ($play, $step) {
    $_->{end}->() for grep { $_->{step} <= $step } $play->{endings}->@*;
    $play->{endings} = [ grep { $_->{step} > $step } $play->{endings}->@* ];
    return;
}

sub mishap_for_all ($seed, $act) {
    return if $act != 1 + $seed % $ACTS;
    return 'crash Postgres under', \&crash_postgres if $seed % 8 == 3;
    return 'purge the log of', \&purge_log if $seed % 16 == 8;
    return;
}

sub take_step ($play, $act, $step) {
    my $seed = $play->{seed};
    seed_dice($seed, $act, $step);
    $play->{traffic}->let_write(between(1, 12));
    end_mishaps($play, $step);
    return if $step > $STEPS - 2;

    my $name = pick(sort keys %MISHAPS);
    my $mishap = $MISHAPS{$name};
    ($name, $mishap) = mishap_for_all($seed, $act) if $step == 3 && mishap_for_all($seed, $act);
    my $table = pick($play->{traffic}->tables);
    push $play->{story}->@*, "act $act, step $step: $name $table->{name}";
    my $end = $mishap->($play, $table) or return;
    push $play->{endings}->@*, { step => min($step + between(1, 4), $STEPS), end => $end };
    return;
}

# The entries of the act's ledgers that a table's history or feed must have.
sub owed_changes ($play, $table) {
    my $was_skipped = $session->selectrow_array(
        <<~'SQL', undef, @$play{qw(name last_event)}, $table->{label}, $SKIPS_LOG);
        SELECT count(*) FROM mysql_cdc.events
        WHERE source = ? AND id > ? AND starts_with(source_table, ?) AND message ~ ?
        SQL
    return [] if $was_skipped || $play->{act} == 1;

    # Without a key, rows that lack a value cannot be found, and so are replaced.
    return [] if !$table->{key} && $table->{got_unknown_values};

    # A minimal image is a change only together with the target's row, and lacks virtual columns.
    my $completes =
         !$play->{has_wrong_rows}
      && !$play->{has_virtual_column}
      && !$table->{divisor}
      && $table->{mode} ne 'none';
    my $is_owed = sub ($entry) {
        passes_filter($table->{divisor}, $entry) && ($entry->{image} eq 'FULL' || $completes);
    };
    return [
        map {
            [ grep { $is_owed->($_) } @$_ ]
        } $play->{traffic}->ledgers($table)
    ];
}

sub table_faults ($play, $table) {
    my @lasting = RandomTraffic::lasting_columns();
    my @columns = (@lasting, 'amount', $table->{extras}->@*);
    my @wanted = grep { passes_filter($table->{divisor}, $_) }
      $play->{mysql}->selectall_array("SELECT * FROM $table->{name}", { Slice => {} });
    my $query = query_of_target($play, $table);
    my (%records, @faults);

    if ($table->{mode} =~ /mirror|soft_delete/) {
        my @found = $session->selectall_array($query, { Slice => {} });
        push @faults,
          map { "target: $_" }
          row_faults(\@columns, \@wanted, [ grep { !$_->{_cdc_deleted} } @found ]);
    }
    $records{history} = [ \@columns, history_changes($session, $query) ]
      if $table->{mode} eq 'history';
    $records{feed} = [ \@lasting, feed_changes($session, $play->{name}, $table->{label}) ]
      if $table->{feed};

    for my $kind (sort keys %records) {
        my ($columns, @changes) = $records{$kind}->@*;
        my $key = $table->{key} ? [ split /, /, $table->{key} ] : $columns;
        my $has_cascades = $table->{parent} || $table->{refers_to_itself};
        push @faults,
          map { "$kind: $_" }
          row_faults($columns, \@wanted, [ rebuild($key, $table->{key}, @changes) ]),
          ledger_faults(owed_changes($play, $table), $has_cascades, @changes);
    }
    return map { "$table->{name}, $_" } @faults;
}

sub check ($play) {
    my $wait = sub {
        $session->do('CALL mysql_cdc.wait(?, timeout => ?::interval)',
            undef, $play->{name}, Process::patience() . ' s');
    };
    my @faults = eval { $wait->() } ? map { table_faults($play, $_) } $play->{traffic}->tables : $@;
    $play->{faults} = [ map { "after act $play->{act}: $_" } @faults ];
    return;
}

sub run_act ($act, @plays) {
    my $last_event = $session->selectrow_array('SELECT coalesce(max(id), 0) FROM mysql_cdc.events');
    my $purges = grep { $_ eq \&purge_log } map { mishap_for_all($_->{seed}, $act) } @plays;
    limit_copy_rate('4kB') if $act == 1;
    for my $play (@plays) {
        @$play{qw(act last_event may_lose_log has_wrong_rows)} = ($act, $last_event, $purges, 0);
        $_->{got_unknown_values} = 0 for $play->{traffic}->tables;
        seed_dice($play->{seed}, $act);
        $play->{traffic}->start_writers(2, $play->{minimal_share});
        call($play, 'resume') if $act == 1;
    }
    for my $step (1 .. $STEPS) {
        limit_copy_rate(pick(qw(0 4kB 4kB 32kB))) if $step % 2 == 0;
        take_step($_, $act, $step) for @plays;
    }
    $_->{traffic}->stop_writers for @plays;
    limit_copy_rate(0);
    check($_) for @plays;
    return;
}

sub end_play ($play) {
    if (!ok(!$play->{faults}->@*, "SEED=$play->{seed}")) {
        diag $_
          for $play->{faults}->@*, $play->{story}->@*,
          $session->selectcol_arrayref(<<~'SQL', undef, $play->{name}, $play->{name})->@*;
            (SELECT concat_ws(' ', at::time, source_table, event, message) FROM mysql_cdc.events
             WHERE source = ? ORDER BY id LIMIT 150)
            UNION ALL
            SELECT concat_ws(' ', source_table, state, last_error) FROM mysql_cdc.tables WHERE source = ?
            SQL
    }
    call($play, 'remove_source');
    $session->do("DROP SCHEMA $play->{name} CASCADE");
    $play->{mysql}->do("DROP DATABASE $play->{name}");
    return;
}

for (my $first = $FIRST_SEED ; $first <= $LAST_SEED ; $first += $SIDE_BY_SIDE) {
    my @plays = map { begin_play($_) } $first .. min($first + $SIDE_BY_SIDE - 1, $LAST_SEED);
    for my $act (1 .. $ACTS) {
        my @sound = grep { !$_->{faults}->@* } @plays or last;
        run_act($act, @sound);
    }
    end_play($_) for @plays;
    $session->do('SELECT mysql_cdc.prune_changes(max(id)) FROM mysql_cdc.changes');
}

done_testing();
