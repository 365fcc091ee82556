# What a rule hides stays hidden, and what it does not hide is not erased, however the table changes.
use v5.36;
use Harness qw(servers);
use Test::More;

my ($mysql, $pg) = servers();
my $PERSON = '(id INT PRIMARY KEY, name VARCHAR(9), ssn VARCHAR(9))';

sub people ($name, %options) {
    my $replica = Replica->new($mysql, $pg, $name);
    $replica->mysql->script(
        "CREATE TABLE person $PERSON; INSERT INTO person VALUES (1, 'ann', 'secret')");
    return $replica->add_source(%options);
}

sub stops ($replica, $table, $title) {
    $replica->poll_table($table, q{state = 'error'});
    return like($replica->table($table, 'last_error'), qr/may no longer fit/, $title);
}

for my $way ('DROP TABLE person', 'RENAME TABLE person TO former') {
    for my $on_drop (qw(keep drop)) {
        state $count = 0;
        my $replica = people('anew' . ++$count)->add_tables(on_drop => $on_drop)->wait;
        $replica->call('alter_table', ['person'], exclude_columns => '{ssn}')->wait;
        $replica->mysql->script(
            "$way; CREATE TABLE person $PERSON; INSERT INTO person VALUES (2, 'bob', 'secret')");
        is($pg->contents($replica->wait->name . '.person'),
            '(2,bob)', "made anew after $way, $on_drop");
        $replica->remove;
    }
}

subtest 'a rule that has lost its column outlasts other changes' => sub {
    my $replica =
      people('lost')->add_table('person', transforms => '{"ssn": "left(name, 0)"}')->wait;
    $replica->pause->mysql->sql('ALTER TABLE person CHANGE ssn tax_id VARCHAR(9)');
    ok(!eval { $replica->call('alter_table', ['person'], rename => '{"name": "n"}') }, 'refused');
    like($@, qr/may no longer fit/, 'with the cause');
    $replica->resume->wait->call('alter_table', ['person'], rename => '{"name": "n"}')->wait;
    is($pg->contents('lost.person'), '(1,ann,"")',
        'and accepted once the rename has been followed');
    $replica->remove;
};

subtest 'polling' => sub {
    my $replica = people('polled', method => 'poll')->add_tables->wait;
    $replica->call('alter_table', ['person'], exclude_columns => '{ssn}')->wait;
    $replica->mysql->sql('CREATE TABLE _person_new (PRIMARY KEY (id)) SELECT * FROM person');
    $replica->poll_table('_person_new', q{state = 'streaming'});
    is($pg->contents('polled._person_new'),
        '(1,ann)', 'a shadow table hides what its original does');
    $replica->mysql->sql('RENAME TABLE person TO folk, _person_new TO clan');
    $replica->poll_table('folk', q{state = 'streaming'});
    is($pg->contents('polled.folk'), '(1,ann)', 'and so does the table under another name');
    $replica->remove;

    $replica = people('late', method => 'poll');
    $replica->mysql->script('CREATE TABLE pet (id INT PRIMARY KEY); INSERT INTO pet VALUES (1)');
    $replica->add_tables(exclude_columns => '{ssn}')->wait;
    $replica->mysql->sql(q{ALTER TABLE pet ADD ssn CHAR(6) DEFAULT 'secret', ADD n INT DEFAULT 2});
    is($pg->contents($replica->wait->name . '.pet'), '(1,2)',
        'a column that comes later is hidden');
    $replica->mysql->sql('ALTER TABLE pet CHANGE ssn tax_id CHAR(6)');
    stops($replica, 'pet', 'and cannot get away by a rename');
    $replica->remove;
};

subtest 'a new table that cannot be described' => sub {
    my $replica = Replica->new($mysql, $pg, 'partly');
    $replica->mysql->script(<<~"SQL");
        CREATE TABLE person $PERSON;
        CREATE USER partly IDENTIFIED BY 'secret';
        GRANT SELECT ON person TO partly;
        SQL
    $replica->call('add_source', [ $replica->mysql->dsn =~ s/cdc:/partly:/r ], method => 'poll');
    $replica->add_tables(exclude_columns => '{ssn}')->wait;
    $replica->mysql->script(
        'CREATE TABLE pet (id INT PRIMARY KEY, n INT); GRANT SELECT (id) ON pet TO partly');
    ok($replica->poll_table('pet', q{state = 'error'}), 'fails alone');
    $replica->remove;
};

subtest 'a rename that is kept out of the log' => sub {
    my $replica = people('unlogged')->add_tables;
    $replica->call('alter_table', ['person'], exclude_columns => '{ssn}')->wait;
    $replica->mysql->script(<<~'SQL');
        SET sql_log_bin = 0; RENAME TABLE person TO folk; SET sql_log_bin = 1;
        UPDATE folk SET name = 'bob';
        SQL
    is($pg->contents($replica->wait->name . '.folk'), '(1,bob)', 'takes the rules along');
    $replica->remove;
};

subtest 'a target that does not follow DDL' => sub {
    my $replica = people('fixed')->add_table('person', follow_ddl => 0)->wait;
    $replica->call('alter_table', ['person'], exclude_columns => '{ssn}')->wait;
    is($pg->contents('fixed.person'), '(1,ann,)', 'has the column blanked');
    $replica->remove;
};

subtest 'a history' => sub {
    my $replica = people('past')->add_table(
        'person',
        mode => 'history',
        columns => '{id,name}',
        transforms => '{"loud": "upper(name)"}')->wait;
    $replica->mysql->script(
        q{UPDATE person SET name = 'bo'; ALTER TABLE person CHANGE name nick CHAR(2)});
    $replica->wait;
    is_deeply(
        $pg->sql('SELECT nick, loud FROM past.person ORDER BY _cdc_order LIMIT 1'),
        [ [qw(ann ANN)] ],
        'loses nothing to a rename that needs a comparison');
    $replica->remove;
};

for my $mode (qw(soft_delete history)) {
    my $dropped = 'ALTER TABLE person DROP ssn';
    my $again = "$dropped; ALTER TABLE person ADD ssn TEXT";
    my @cases = (
        [ dropped => $dropped, exclude_columns => '{%ssn%}' ],
        [ renamed => $dropped, exclude_columns => '{%ssn%}' ],
        [ again => $again, exclude_columns => '{ssn}' ],
        [ masked => $again, transforms => '{"ssn": "md5(ssn)"}' ],
        [ unlisted => $dropped, columns => '{id,name}' ],
        [ shard => 'ALTER TABLE person CHANGE ssn tax_id VARCHAR(9)', exclude_columns => '{tax_id}' ]);
    for my $case (@cases) {
        my ($name, $script, @rule) = @$case;
        my %first = (shard => [ source_column => 'origin' ], renamed => [ rename => '{"ssn": "tax"}' ]);
        my @first = ($first{$name} // [])->@*;
        my $replica = people("${name}_$mode")->add_table('person', mode => $mode, @first)->wait;
        my $target = $replica->name . '.person';
        $pg->sql("ALTER TABLE $target ADD my_ssn text DEFAULT 'mine'");
        $replica->mysql->script($script);
        $replica->wait->call('alter_table', ['person'], rename => '{"name": "n"}')->wait;
        like($pg->contents($target), qr/secret/, "$target keeps a value through other rules");
        $replica->call('alter_table', ['person'], @rule)->wait;
        unlike($pg->contents($target), qr/secret/, 'and loses it once it is hidden');
        like($pg->contents($target), qr/ann.*mine|mine.*ann/, 'but nothing else');
        $replica->remove;
    }
}

# Calls a function for the table person. Returns the columns whose values are said to stay, and
# the statements that the hints give.
sub remnants ($replica, $function, $arguments) {
    my $said = $pg->notices(
        sprintf q{SELECT mysql_cdc.%s('%s', 'person', %s)},
        $function, $replica->name, $arguments);
    $replica->wait;
    return join(' ', $said =~ /WARNING: .* column "(\w+)" of .* stay readable/g),
      $said =~ /as with (UPDATE .*?)[.](?: |$)/mg;
}

subtest 'a table that is added to a target with values' => sub {
    my $mask = q{transforms => '{"ssn": "left(name, 0)"}'};
    my $exclusion = q{exclude_columns => '{ssn}'};
    my @cases = (
        [ ssn => mirror => $exclusion ],
        [ ssn => mirror => q{columns => '{id,name}'} ],
        [ ssn => mirror => "$mask, copy => false" ],
        [ ssn => history => "$mask, mode => 'history'" ],
        [ ssn => history => "$exclusion, mode => 'history'" ],
        [ ssn => soft_delete => "$exclusion, mode => 'soft_delete'" ],
        [ '', mirror => $mask ],
        [ '', mirror => "$exclusion, adopt => true" ]);
    for my $i (keys @cases) {
        my ($column, $mode, $options) = $cases[$i]->@*;
        my $replica = people("filled$i")->add_table('person', mode => $mode)->wait;
        my $target = "filled$i.person";
        $replica->call('remove_table', ['person']);
        $pg->sql("ALTER TABLE $target ADD note text DEFAULT 'mine'") if $mode eq 'mirror';
        my ($named, @fixes) = remnants($replica, 'add_table', "target => '$target', $options");
        is($named, $column, $options);
        is($pg->contents($target) =~ /secret/ ? 'ssn' : '', $column, '... which is what stays');
        if ($options =~ /transforms/) {
            is("@fixes", '', '... and no statement would erase values that may be masked already');
        }
        else {
            $pg->sql($_) for @fixes;
            unlike($pg->contents($target), qr/secret/, '... until the hint is followed');
        }
        $replica->remove;
    }

    my $replica = people('beside')->add_table('person', mode => 'history', target => 'was')->wait;
    $replica->call('remove_table', ['person']);
    is((remnants($replica, 'add_table', "history_target => 'was', $exclusion"))[0],
        'ssn', 'a history_target');
    $replica->remove;
};

subtest 'a column that has only NULLs' => sub {
    my @cases = (
        [ 1, '', 'is not named in a small target' ],
        [ 50_000, 'ssn', 'is named in a large one, which is not searched' ]);
    for my $case (@cases) {
        my ($rows, $column, $title) = @$case;
        my $replica = people("nulls$rows");
        $pg->sql(<<~"SQL");
            CREATE TABLE nulls$rows (id int PRIMARY KEY, name text, ssn text);
            INSERT INTO nulls$rows SELECT generate_series(1, $rows)
            SQL
        my $options = "target => 'public.nulls$rows', exclude_columns => '{ssn}', copy => false";
        is((remnants($replica, 'add_table', $options))[0], $column, $title);
        $replica->remove;
    }
};

subtest 'a column of which there is no note, as 1.0 left them' => sub {
    my @cases = (
        [ 'DROP ssn', q{exclude_columns => '{%ssn}'} ],
        [ 'DROP ssn', q{columns => '{id,name}'} ],
        [ 'CHANGE ssn tax_id VARCHAR(9)', q{exclude_columns => '{tax_id}'}, source_column => 'origin' ]);
    for my $i (keys @cases) {
        my ($change, $rule, @options) = $cases[$i]->@*;
        my $replica = people("left$i")->add_table('person', mode => 'soft_delete', @options)->wait;
        $replica->mysql->sql("ALTER TABLE person $change");
        $replica->wait->pg->sql(
            "DELETE FROM mysql_cdc.dropped_columns; UPDATE left$i.person SET ssn = 'secret'");
        is((remnants($replica, 'alter_table', q{row_filter => 'id > 0'}))[0],
            '', 'is no matter to other rules');
        my ($named, @fixes) = remnants($replica, 'alter_table', $rule);
        is($named, 'ssn', "is named at $rule");
        like($pg->contents("left$i.person"), qr/secret/, '... and keeps its values');
        is((remnants($replica, 'alter_table', q{row_filter => 'id > -1'}))[0], '', '... and is not named again');
        $pg->sql($_) for @fixes;
        unlike($pg->contents("left$i.person"), qr/secret/, '... until the hint is followed');
        $replica->remove;
    }

    my $replica = people('noted')->add_table('person', mode => 'soft_delete')->wait;
    $replica->mysql->sql('ALTER TABLE person DROP ssn');
    is((remnants($replica->wait, 'alter_table', q{exclude_columns => '{%ssn}'}))[0],
        '', 'one that will be erased is not named');
    $replica->remove;
};

my $replica = people('clock');
for my $literal (q{'today'::date}, q{timestamp ' NOW '}, q{date 'Yesterday'}) {
    ok(!eval { $replica->add_table('person', row_filter => "$literal > '2020-01-01'") }, $literal);
    like($@, qr/nothing but the row/, '... reads the clock');
}
$replica->add_table('person', row_filter => q{name <> 'now' AND date '2020-01-01' > 'epoch'})->wait;
is($pg->contents('clock.person'), '(1,ann,secret)', 'other literals do not');

done_testing();
