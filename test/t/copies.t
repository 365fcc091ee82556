# A copy of a database or cluster comes up paused, and harms neither the original nor MySQL.
use v5.36;
use Destination;
use Faults qw(shop trade is_intact);
use Harness qw(servers);
use Process qw(slurp spew);
use Test::More;

my ($mysql, $pg) = servers(pg => { settings => { wal_level => 'logical' } });
my $replica = trade(shop($mysql, $pg, 'shop'))->wait;
my $back = Destination->new($mysql, $pg, 'back')->add;
$_->sql('CREATE TABLE sent (id int PRIMARY KEY)') for $pg, $back->mysql;
$back->publish('sent')->wait;

sub states ($server) {
    return join ' ', $server->column('SELECT status FROM mysql_cdc.status ORDER BY source');
}

sub original_goes_on ($name) {
    state $id = 0;
    $pg->sql('INSERT INTO sent VALUES (?)', ++$id);
    is(join("\n", $back->differences('sent')), '', "the destination goes on after $name");
    return is_intact(trade($replica), 'and so does the source');
}

sub is_paused ($copy) {
    my $items = $copy->contents('shop.item');
    $copy->poll_until(q{SELECT count(*) FROM mysql_cdc.events WHERE message ~ 'is a copy'});
    is(states($copy), 'paused paused', 'comes up paused');
    like(Destination->new($mysql, $copy, 'back')->view('last_error'), qr/is a copy/, 'says why');
    is($copy->restart->contents('shop.item'), $items, 'has applied nothing');
    return is(states($copy), 'paused paused', 'and stays paused after a restart');
}

sub new_server () { return PostgresServer->allocate(settings => $pg->{settings}) }

# Takes a base backup, lets MySQL move on, and returns the backup after its recovery.
sub recover ($signal, %settings) {
    my $copy = new_server();
    $pg->tool(qw(pg_basebackup --no-sync --checkpoint=fast -D), $copy->{data});
    trade($replica)->wait;
    spew("$copy->{data}/$signal", '') if $signal;
    $copy->configure(restore_command => 'false', recovery_target_action => 'promote', %settings);
    $copy->launch->poll_until('SELECT NOT pg_is_in_recovery()');
    return $copy;
}

subtest 'a point-in-time restore' => sub {
    my $copy = recover('recovery.signal', recovery_target => 'immediate');
    is_paused($copy);
    my $restored = Replica->new($mysql, $copy, 'shop')->resume;
    $copy->restart;
    is_intact($restored, 'goes on once it is resumed');
    $copy->stop;
};

my %recoveries = (
    'a recovery to the end of the archive' => ['recovery.signal'],
    'a standby that stops at a target' => [ 'standby.signal', recovery_target => 'immediate' ],
    'a base backup that is just started' => ['']);
for my $name (sort keys %recoveries) {
    subtest $name => sub {
        my $copy = recover($recoveries{$name}->@*);
        is_paused($copy);
        $copy->stop;
    };
}

subtest 'a copy of the files' => sub {
    my $copy = new_server();
    $pg->crash;
    $copy->copy_data($pg->{data});
    $pg->start;
    original_goes_on('a crash');
    is_paused($copy->launch);

    # With this, the copy is what a snapshot of the whole disk would be.
    $copy->sql('INSERT INTO sent SELECT generate_series(1000, 9000)');
    my $cloned = Destination->new($mysql, $copy, 'back')->call('resume');
    like($cloned->failure, qr/another copy of this cluster/, 'MySQL keeps it from writing');
    original_goes_on('that');
    $copy->stop;
};

subtest 'CREATE DATABASE ... TEMPLATE' => sub {
    # A worker's connection would be in the way.
    $pg->configure(max_worker_processes => 0);
    $pg->restart->in('template1')->sql('CREATE DATABASE twin TEMPLATE postgres');
    my $twin = $pg->in('twin');
    is(states($twin), 'paused paused', 'is paused at once');
    $pg->configure(max_worker_processes => 16);
    $pg->restart;
    $twin->poll_until(q{SELECT count(*) FROM mysql_cdc.events WHERE message ~ 'is a copy'});
    is(states($twin), 'paused paused', 'and after a restart');
    $pg->sql('DROP DATABASE twin');
    original_goes_on('a restart');
};

subtest 'a restored dump' => sub {
    $pg->sql(<<~'SQL');
        CREATE ROLE leaver; SELECT mysql_cdc.grant_consumer('leaver');
        SET ROLE leaver; SELECT mysql_cdc.add_consumer('orphan'); RESET ROLE;
        DROP OWNED BY leaver; CREATE ROLE newcomer;
        CREATE TABLE "4711" ();
        SQL
    for my $table (qw(gone1 gone2)) {
        $_->sql("CREATE TABLE $table (id int PRIMARY KEY)") for $pg, $back->mysql;
        $back->publish($table);
    }
    my @dropped = $pg->column(<<~'SQL');
        SELECT unnest('{shop.item, gone1, gone2}'::regclass[])::oid UNION ALL SELECT 'leaver'::regrole::oid
        SQL
    $pg->sql('DROP TABLE shop.item, gone1, gone2; DROP ROLE leaver');
    $pg->tool(qw(pg_dump --file=dump));

    # In life it is chance that gives those OIDs to other objects, and here it is an edit.
    my $staging = $pg->in('staging');
    $pg->sql('CREATE DATABASE staging');
    $staging->sql('CREATE TABLE ledger (id int, v int); INSERT INTO ledger VALUES (7, 700)');
    my %reused = map { $_ => $staging->value(q{SELECT 'ledger'::regclass::oid}) } @dropped;
    $reused{ $dropped[-1] } = $pg->value(q{SELECT 'newcomer'::regrole::oid});
    my $dump = slurp($pg->home . '/dump');
    my $any = join '|', @dropped;
    cmp_ok($dump =~ s/\t($any)\t/\t$reused{$1}\t/g, '>=', 4, 'has the OIDs of what was dropped');
    spew($pg->home . '/dump', $dump);
    $staging->tool(qw(psql -X -q -v ON_ERROR_STOP=1 -f dump));

    is($staging->value(q{SELECT count(*) FROM mysql_cdc.consumers JOIN pg_roles r ON r.oid = owner}),
        0, "no other role owns a dropped role's consumer");
    is(join(' ', $staging->column('SELECT table_name FROM mysql_cdc.published_tables')),
        'sent', 'no other table is published');
    Replica->new($mysql, $staging, 'shop')->call('resync', ['item'])->resume->wait;
    is($staging->contents('ledger'), '(7,700)', 'no other table is overwritten');
    is($staging->value('SELECT count(*) FROM shop.item'),
        $replica->mysql->value('SELECT COUNT(*) FROM item'), 'resync makes a new target');
    is($pg->value(q{SELECT '"4711"'::mysql_cdc.stored_regclass = '"4711"'::regclass}),
        1, 'a name of digits is still a name');
    is(join(' ', $pg->column(<<~'SQL')), '', 'no dumped column takes a number for an OID');
        SELECT attrelid::regclass || '.' || attname FROM pg_attribute, pg_extension
        WHERE extname = 'mysql_cdc' AND attrelid = ANY (extconfig) AND attnum > 0
          AND atttypid::regtype::text ~ '^(oid|reg)'
        SQL

    $back->call('pause');
    my $restored = Destination->new($mysql, $staging, 'back');
    is($restored->view('retained_wal_bytes'), undef, "the original's slot is not shown");
    like($restored->call('resume')->failure, qr/gone from this database/, 'nor used');
    $restored->call('remove_destination');
    $back->call('resume');
    $pg->sql('INSERT INTO sent VALUES (0)');
    is(join("\n", $back->differences('sent')), '', 'nor dropped');
};

done_testing();
