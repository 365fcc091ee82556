# Destination: one MySQL database that is written to, driven through the public SQL interface.
package Destination;

use v5.36;
use Carp qw(croak);
use Compare qw(table_differences);

# The destination is called $name, and so is its MySQL database unless the option "database" says
# else. The account "back" has only the documented privileges there.
sub new ($class, $mysql, $pg, $name, %options) {
    my $database = $options{database} // $name;
    $mysql->script(<<~"SQL");
        CREATE DATABASE IF NOT EXISTS `$database`;
        CREATE USER IF NOT EXISTS back\@'%' IDENTIFIED BY 'secret';
        GRANT SELECT, INSERT, UPDATE, DELETE, CREATE, TRIGGER ON `$database`.* TO back\@'%';
        SQL
    return bless { mysql => $mysql->in($database), pg => $pg, name => $name }, $class;
}

sub mysql ($self) { return $self->{mysql} }
sub dsn ($self) { return $self->{mysql}->dsn =~ s{//cdc:}{//back:}r }

# Calls mysql_cdc.$function(destination, ...), where the further arguments are SQL.
sub call ($self, $function, @arguments) {
    $self->{pg}
      ->sql("SELECT mysql_cdc.$function(" . join(', ', '?', @arguments) . ')', $self->{name});
    return $self;
}

sub add ($self) { return $self->call('add_destination', "'" . $self->dsn . "'") }

sub publish ($self, $table, @options) {
    return $self->call('publish_table', "'$table'", @options);
}

# The error of a wait; empty if it succeeds.
sub failure ($self) {
    return $self->{pg}->error(q{CALL mysql_cdc.wait(?, timeout => '120 s')}, $self->{name});
}

sub wait ($self) {    ## no critic (ProhibitBuiltinHomonyms)
    my $error = $self->failure;
    croak $error, "The server's log ends:\n", $self->{pg}->log_tail(15) if $error;
    return $self;
}

# An expression over this destination's row in mysql_cdc.destinations.
sub view ($self, $expression) {
    return $self->{pg}
      ->value("SELECT $expression FROM mysql_cdc.destinations WHERE destination = ?",
        $self->{name});
}

# Waits, and gives one line for each way in which MySQL's tables differ from those of the same names.
sub differences ($self, @tables) {
    $self->wait;
    return map { $self->differences_of($_) } @tables;
}

sub differences_of ($self, $table) {
    my %columns = map { $_ => lc } $self->{mysql}->column("SHOW COLUMNS FROM `$table`");
    return table_differences($self->{mysql}, $table, $self->{pg}, lc $table, columns => \%columns);
}

1;
