# Runs each of the pg_regress scripts in REGRESS_SCRIPTS against a new source and a new target.
use v5.36;
use File::Basename qw(basename dirname);
use File::Path qw(make_path);
use Harness qw(servers);
use Process qw(run slurp);
use Test::More;
use Tools qw(root build_dir pg_setting);

my $pg_regress = dirname(pg_setting('pgxs')) . '/../test/regress/pg_regress';

for my $name (map { basename($_, '.sql') } split ' ', $ENV{REGRESS_SCRIPTS}) {
    my @options = slurp(root() . "/sql/$name.sql") =~ /^-- Source option: (\S+)/mg;
    my ($server, $pg) = servers(mysql => { options => \@options });
    my $mysql = $server->create_database('shop');
    my $output = build_dir() . '/regress/' . $mysql->flavor;
    make_path($output);

    local $ENV{PATH} = root() . "/test/bin:$ENV{PATH}";
    local $ENV{SOURCE_DSN} = $mysql->dsn;
    local $ENV{SOURCE_PORT} = $mysql->port;
    local $ENV{SOURCE_SHELL} = join "\n", $mysql->client_command;
    my @command = (
        $pg_regress,
        qw(--use-existing --host=127.0.0.1 --user=postgres --dbname=postgres),
        '--port=' . $pg->port,
        '--bindir=' . pg_setting('bindir'),
        "--outputdir=$output", $name);

    my $passed = eval { run(\@command, dir => root()); 1 };
    ok($passed, $name)
      or diag(-s "$output/regression.diffs" ? slurp("$output/regression.diffs") : $@,
        "The output is $output/results/$name.out");
    $_->crash for $pg, $server;
}

done_testing();
