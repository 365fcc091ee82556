# Moves a Django project and MediaWiki, from Debian's packages, into the schemas that they make for
# Postgres, while they take writes. test/README.md says what to install.
use v5.36;
use Destination;
use Harness qw(servers background poll_until);
use JSON::PP qw(encode_json);
use Process qw(alive reap run scratch_dir slurp spew);
use Test::More;
use Tools qw(root which);

my $PYTHON = '/usr/bin/python3';
my $WIKI = '/usr/share/mediawiki';

my ($mysql, $pg) = servers(pg => { settings => { wal_level => 'logical' } });
$mysql->script(q{CREATE USER app@'%' IDENTIFIED BY 'secret'; GRANT ALL ON *.* TO app@'%'});
$pg->sql('CREATE ROLE app LOGIN; GRANT CREATE ON DATABASE postgres TO app');

# Each client is given its port. These are for any connection that it might open without.
local @ENV{qw(PGHOST PGPORT MYSQL_TCP_PORT)} = ('127.0.0.1', $pg->port, $mysql->port);

# Calls $work->($word) over and over. Returns a function that waits for one more call to finish, and
# one that stops it and says whether all calls have succeeded.
sub keep_working ($prefix, $work) {
    my $home = scratch_dir('work');
    spew("$home/done", '');
    my $pid = background(
        sub {
            for (my $round = 1 ; !-e "$home/stop" ; $round++) {    ## no critic (ProhibitCStyleForLoops)
                $work->("$prefix$round");
                spew("$home/done", '.' x $round);
            }
        });
    my $await = sub {
        my $goal = 1 + -s "$home/done";
        poll_until('more work', sub { !alive($pid) || -s "$home/done" >= $goal }, 600);
    };
    my $stop = sub {
        spew("$home/stop", '');
        return alive($pid) && reap($pid) == 0;
    };
    return $await, $stop;
}

sub differences ($name) {
    return join "\n", $pg->column(<<~'SQL', $name);
        SELECT source_table || ' ' || sample FROM mysql_cdc.verify(?) WHERE differences > 0
        SQL
}

# The lines of a dump, but for psql's commands and for what the way back needs.
sub schema_of ($name) {
    my $dump = $pg->tool(qw(pg_dump --schema-only -n), $name);
    return [ grep { !/^\\|REPLICA IDENTITY FULL/ } split /\n+/, $dump ];
}

# The application has installed itself on both servers. Its functions take the server to run on:
#   work     writes something that has a word in it
#   finds    whether its search finds that word
#   migrate  applies its next migration, and says whether that has taken effect
#   options  for add_tables, and not a function
sub move ($name, %application) {
    my $replica = Replica->new($mysql, $pg, $name);
    my $back = Destination->new($mysql, $pg, $name);
    my $schema = schema_of($name);

    $application{work}->($mysql, 'aardvark');
    my ($await, $stop) = keep_working('early', sub ($word) { $application{work}->($mysql, $word) });
    $replica->add(target_schema => $name, adopt => 1, $application{options}->%*)->wait;
    $await->();
    is(differences($name), '', 'one add_tables fills its schema while it writes to MySQL');
    is(join("\n", $pg->column(<<~'SQL', $name)), '', 'nothing blocks');
        SELECT name || ': ' || advice FROM mysql_cdc.migration_report(?) WHERE severity = 'blocks'
        SQL
    is($pg->error('CALL mysql_cdc.prepare_cutover(?, way_back => ?)', $name, $back->dsn),
        '', 'the way back is proved');
    $await->();
    ok($stop->(), 'the application has not noticed');
    is($pg->error('CALL mysql_cdc.cutover(?, way_back => ?)', $name, $back->dsn),
        '', 'it is cut over');
    is_deeply(schema_of($name), $schema, 'with nothing added to its schema');

    ($await, $stop) = keep_working('late', sub ($word) { $application{work}->($pg, $word) });
    $await->();
    is(differences($name), '', 'MySQL keeps up while it writes to Postgres');
    $await->();
    ok($stop->(), 'it runs on Postgres');
    ok($application{finds}->($pg, $_), "and its search finds $_") for qw(aardvark early1 late1);
    ok(!$application{finds}->($pg, 'zebra'), 'but not what nobody has written');

    $back->wait;
    ok($application{migrate}->(), 'it applies its next migration');
    $application{work}->($pg, 'zebra');
    is(differences($name), '', 'and MySQL is still equal');
    $back->call('remove_destination');
    return;
}

subtest 'Django' => sub {
    plan skip_all => 'needs python3-django, python3-mysqldb and python3-psycopg2'
      unless eval { run([ $PYTHON, '-c', 'import django, MySQLdb, psycopg2' ]); 1 };
    my $project = scratch_dir('django');
    run([ qw(cp -r), root() . '/test/long/django/.', $project ]);
    my %release;
    my $manage = sub ($server, @arguments) {
        my %database = (HOST => '127.0.0.1', PORT => $server->port, USER => 'app');
        @database{qw(ENGINE NAME PASSWORD OPTIONS)} =
          $server == $pg
          ? ('django.db.backends.postgresql', 'postgres', '', { options => '-c search_path=django' })
          : ('django.db.backends.mysql', 'django', 'secret', { charset => 'utf8mb4' });
        local %ENV = (%ENV, %release, DATABASE => encode_json(\%database));
        return run([ $PYTHON, "$project/manage.py", @arguments ]);
    };
    $mysql->sql('CREATE DATABASE django CHARSET utf8mb4');
    $pg->sql('CREATE SCHEMA django AUTHORIZATION app');
    $manage->($mysql, qw(makemigrations shop));
    $manage->($_, 'migrate') for $mysql, $pg;

    # On MySQL, Django keeps times in UTC, and a duration as microseconds.
    my %options = (
        time_zone => 'UTC',
        transforms => encode_json({ spent => q{justify_hours(spent * interval '1 microsecond')} }),
        reverse_transforms => encode_json({ spent => 'extract(epoch FROM spent) * 1000000' }));
    move(
        'django',
        options => \%options,
        work => sub ($server, $word) { $manage->($server, 'work', $word) },
        finds => sub ($server, $word) { $manage->($server, 'search', $word) =~ /About $word 0/ },
        migrate => sub {
            %release = (NEXT_RELEASE => 1);
            $manage->($pg, qw(makemigrations shop));
            $mysql->in('django')->script($manage->($mysql, qw(sqlmigrate shop 0002)));
            return $manage->($pg, 'migrate') =~ /Applying shop\.0002\S+ OK/;
        });
    like($manage->($mysql, qw(search zebra)), qr/About zebra 0/, 'it can go back to MySQL');
    like($manage->($mysql, 'migrate'), qr/No migrations to apply/, 'at the same release');
};

subtest 'MediaWiki' => sub {
    plan skip_all => 'needs mediawiki, php-cli, php-mysql and php-pgsql'
      unless -d $WIKI && which(['php']) && 2 == grep { /^(?:mysqli|pgsql)$/ } split /\n/,
      run([qw(php -m)]);
    my %home = map { $_ => scratch_dir('wiki') } $mysql, $pg;
    my @php = ('php', '-d', 'mysqli.default_port=' . $mysql->port);
    my $configure = sub ($server, $lines) {
        spew("$home{$server}/LocalSettings.php", slurp("$home{$server}/LocalSettings.php") . $lines);
    };
    my $script = sub ($server, $input, $name, @arguments) {
        spew("$home{$server}/input", "$input\n");
        my @settings = ('--conf', "$home{$server}/LocalSettings.php");
        return run([ @php, "$WIKI/maintenance/$name.php", @settings, @arguments ],
            stdin => "$home{$server}/input");
    };
    my %database = (
        $mysql => [ qw(--dbtype mysql --dbname wiki --dbserver), '127.0.0.1:' . $mysql->port ],
        $pg => [
            qw(--dbtype postgres --dbname postgres --dbschema wiki --dbserver 127.0.0.1 --dbport),
            $pg->port
        ]);
    for my $server ($mysql, $pg) {
        run(
            [
                @php, "$WIKI/maintenance/install.php", $database{$server}->@*,
                qw(--dbuser app --dbpass secret --pass a-long-test-password --skins Vector),
                '--confpath', $home{$server}, qw(Wiki Admin)
            ]);
        $configure->($server, "\$wgCacheDirectory = \$wgTmpDirectory = '$home{$server}';\n");
    }

    my $work = sub ($server, $word) {
        my $title = ucfirst $word;
        $script->($server, '', 'createAndPromote', '--sysop', $title, 'a-long-test-password');
        $script->($server, $_->[1], 'edit', '-u', $title, '-s', $word, $_->[0])
          for [ "Draft $word", "Gr\xC3\xBC\xC3\x9Fe. [[Main Page]] [[Category:All]] {{Note}}" ],
          [ "Draft $word", "The $word page. [[Category:All]] https://example.org/$word" ],
          [ "Junk $word", 'Junk.' ];
        $script->($server, "Draft $word|$title", 'moveBatch');
        $script->($server, "Junk $word", 'deleteBatch');
        $script->($server, '', 'protect', $title);
        $script->($server, '', 'runJobs');
    };
    my $finds = sub ($server, $word) {
        my $code = join '', map { "\$s = MediaWiki\\MediaWikiServices::getInstance()->newSearchEngine();"
              . " foreach (\$s->search$_('$word') as \$r) { echo '$_:', \$r->getTitle(), ' '; }" }
          qw(Text Title);
        return $script->($server, $code, 'eval') =~ /Text:\u$word .*Title:\u$word /;
    };

    # Two tables are caches of compressed bytes, and one is MySQL's search index. On Postgres, that
    # index is a column of two other tables.
    my %options = (
        time_zone => 'UTC',
        exclude => '{objectcache,l10n_cache,searchindex}',
        transforms => encode_json(
            {
                titlevector => q{to_tsvector(replace(convert_from(page_title, 'UTF8'), '/', ' '))},
                textvector => q{to_tsvector(convert_from(old_text, 'UTF8'))}
            }));
    move(
        'wiki',
        options => \%options,
        work => $work,
        finds => $finds,
        migrate => sub {
            $configure->($pg, "wfLoadExtension('OATHAuth');\n");
            $script->($pg, '', 'update', '--quick');
            return $pg->value(q{SELECT to_regclass('wiki.oathauth_users')});
        });
    like($script->($mysql, '', 'getText', 'Zebra'), qr/The zebra page/, 'it can go back to MySQL');
};

done_testing();
