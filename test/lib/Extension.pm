# Extension: builds mysql_cdc out of tree, and stages it for a throw-away server.
#
# Each combination of Postgres, client library and flags has a directory of its own under BUILD.
# It holds links to the sources, so the project's own Makefile does the work, incrementally.
package Extension;

use v5.36;
use Carp qw(croak);
use Digest::MD5 qw(md5_hex);
use File::Basename qw(basename dirname);
use File::Glob qw(bsd_glob);
use File::Path qw(make_path remove_tree);
use Process qw(run slurp);
use Tools qw(root build_dir with_lock which pg_config pg_setting mysql_config);

sub pg_major () {
    return (pg_setting('version') =~ /(\d+)/)[0];
}

# conda-forge's Postgres names a compiler that is not installed, and flags that only it knows.
sub compiler_flags () {
    my $extra = $ENV{COPT} // '';

    # The Postgres with assertions is built with -O1, at which gcc wrongly warns of uninitialized variables.
    $extra = "-O2 $extra" if pg_setting('configure') =~ /--enable-cassert/;
    my ($compiler) = split ' ', pg_setting('cc');
    return "COPT=$extra" if -x $compiler || which([$compiler]);
    my $flags = pg_setting('cflags') =~ s/-Wmissing-variable-declarations//r;
    return 'CC=gcc', "CFLAGS=$flags -g -idirafter " . root() . "/test/compat $extra";
}

sub make_flags () {
    return 'PG_CONFIG=' . pg_config(), compiler_flags(),
      mysql_config() ? 'MYSQL_CONFIG=' . mysql_config() : ();
}

sub link_sources ($directory) {
    my $root = root();
    unlink grep { -l && !-e } bsd_glob("$directory/{sql/*,src,src/*}/*");
    for my $source (bsd_glob("$root/{Makefile,*.control,sql/*/*.sql,src/*.{[ch],map},src/*/*.[ch]}"))
    {
        my $link = $directory . substr $source, length $root;
        make_path(dirname($link));
        -l $link or symlink $source, $link or croak "cannot link $link: $!";
    }
    return;
}

sub build_directory () {
    return sprintf '%s/pg%d-%.8s', build_dir(), pg_major(), md5_hex(root(), make_flags());
}

sub install ($directory, $destination) {
    my @flags = make_flags();
    my $jobs = Process::cores();
    delete local @ENV{qw(MAKEFLAGS MAKELEVEL MYSQL_CONFIG)};
    print {*STDERR}
      run([ 'make', '-s', "-j$jobs", @flags, "DESTDIR=$destination", 'install' ], dir => $directory);
    run([ qw(chmod -R a+rX), $destination ]);
    return;
}

# Brings the build up to date, and copies what `make install` would install to below $destination.
sub stage ($destination) {
    my $directory = build_directory();
    with_lock(
        "$directory.lock",
        sub {
            link_sources($directory);
            install($directory, $destination);
        });
    return;
}

# Stages a copy of the build in which the C files that include $header are compiled with $flag too.
sub stage_variant ($destination, $header, $flag) {
    my $directory = build_directory();
    my $copy = Process::scratch_dir('variant');
    with_lock("$directory.lock", sub { run([ qw(cp -a), "$directory/.", $copy ]) });
    my @sources = grep { slurp($_) =~ /^#include "\Q$header\E"/m } bsd_glob("$copy/src/*/*.c");
    utime 1, 1, map { s/c$/o/r } @sources;    # PGXS remakes an old object, but not a missing one
    local $ENV{COPT} = ($ENV{COPT} // '') . " $flag";
    install($copy, $destination);
    return;
}

# Builds only, so that a compiler's error shows once rather than in every test.
sub build () {
    my $destination = Process::scratch_dir('build');
    stage($destination);
    remove_tree($destination);
    return;
}

# The settings that make a server find what was staged below $destination.
sub settings ($destination) {
    my %common = (
        shared_preload_libraries => 'mysql_cdc',
        dynamic_library_path => $destination . pg_setting('pkglibdir') . ':$libdir');
    return %common, extension_control_path => $destination . pg_setting('sharedir') . ':$system'
      if pg_major() >= 18;
    return %common, extension_destdir => $destination if pg_setting('version') =~ /Debian|Ubuntu/;

    # conda-forge's builds are our own, in the cache, so the scripts can go into them.
    if (($ENV{PG_CONFIG} // '') =~ /^pg\d+$/) {
        my $scripts = pg_setting('sharedir') . '/extension';
        for my $file (bsd_glob("$destination$scripts/*")) {
            run([ 'cp', $file, "$scripts/.new-$$" ]);
            rename "$scripts/.new-$$", "$scripts/" . basename($file) or croak "cannot install $file: $!";
        }
        return %common;
    }
    croak
      'only Debian\'s builds of Postgres, and version 18, can load an extension that is not installed';
}

1;
