# Release: runs a throw-away server on the released version 1.0, which is built from git's history.
package Release;

use v5.36;
use Extension;
use Process qw(run scratch_dir);
use Tools qw(root cached pg_setting);

my $COMMIT = '4be0cba';

# False in a source archive or a shallow clone.
sub is_available () {
    return eval { run([ qw(git cat-file -e), "$COMMIT^{commit}" ], dir => root()); 1 };
}

sub build ($destination, $optimization) {
    local $ENV{COPT} = $optimization;
    my @flags = Extension::make_flags();
    delete local @ENV{qw(MAKEFLAGS MAKELEVEL MYSQL_CONFIG)};
    my $sources = scratch_dir('release');
    run([ qw(git archive -o), "$sources/release.tar", $COMMIT ], dir => root());
    run([qw(tar -xf release.tar)], dir => $sources);
    run([ qw(make -s -j2), @flags, "DESTDIR=$destination", 'install' ], dir => $sources);
    run([ qw(chmod -R a+rX), $destination ]);
    return;
}

# Restarts a server with the library of 1.0, and lets it CREATE EXTENSION ... VERSION '1.0'. The
# scripts of this checkout stay, as after installing a new package without a restart. By default
# it is not optimized, and so compiles in half the time.
sub load_old ($pg, $optimization = '-O0') {
    my $old = cached(
        [ $COMMIT, $optimization, pg_setting('bindir'), pg_setting('version'), Tools::mysql_config() ],
        sub ($destination) { build($destination, $optimization) });
    my $scripts = pg_setting('sharedir') . '/extension';
    run([ 'cp', "$old$scripts/mysql_cdc--1.0.sql", $pg->home . "/install$scripts" ]);
    $pg->configure(Extension::settings($pg->home . '/install'));
    $pg->configure(dynamic_library_path => $old . pg_setting('pkglibdir') . ':$libdir');
    return $pg->restart;
}

# Restarts it with the library of this checkout.
sub load_new ($pg) {
    $pg->configure(Extension::settings($pg->home . '/install'));
    return $pg->restart;
}

1;
