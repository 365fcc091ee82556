# Shops: 200 tables, four for each of 50 shops, and transactions that set off their cascades.
#
# The SQL suits both MySQL and Postgres.
package Shops;

use v5.36;
use Compare qw(table_differences);
use Rig;

my $TRANSACTIONS = 60_000;
my @KINDS = qw(customers orders items payments);
my $SHOPS = 50;
my $CUSTOMERS = 200;
my $ORDERS = 2000;

my $TABLES = <<~"SQL";
    CREATE TABLE customers_# (id INT PRIMARY KEY, name VARCHAR(40), orders INT);
    CREATE TABLE orders_# (id INT PRIMARY KEY, customer_id INT NOT NULL, note VARCHAR(40));
    CREATE TABLE items_# (id INT PRIMARY KEY, order_id INT NOT NULL, price DECIMAL(8, 2));
    CREATE TABLE payments_# (id INT PRIMARY KEY, order_id INT, amount DECIMAL(8, 2));
    INSERT INTO customers_# SELECT n, CONCAT('customer ', n), 0 FROM numbers WHERE n < $CUSTOMERS;
    INSERT INTO orders_# SELECT n, n % $CUSTOMERS, CONCAT('order ', n) FROM numbers WHERE n < $ORDERS;
    INSERT INTO items_# SELECT n, FLOOR(n / 3), 9.95 FROM numbers;
    INSERT INTO payments_# SELECT n, n, 29.85 FROM numbers WHERE n < $ORDERS;
    CREATE INDEX orders_#_customer ON orders_# (customer_id);
    CREATE INDEX items_#_order ON items_# (order_id);
    CREATE INDEX payments_#_order ON payments_# (order_id);
    SQL

my $FOREIGN_KEYS = <<~'SQL';
    ALTER TABLE orders_# ADD FOREIGN KEY (customer_id) REFERENCES customers_# (id) ON DELETE CASCADE;
    ALTER TABLE items_# ADD FOREIGN KEY (order_id) REFERENCES orders_# (id) ON DELETE CASCADE;
    ALTER TABLE payments_# ADD FOREIGN KEY (order_id) REFERENCES orders_# (id) ON DELETE SET NULL;
    SQL

sub for_each_shop ($text) {
    return map { $text =~ s/#/$_/gr } 1 .. $SHOPS;
}

sub tables () {
    return map { for_each_shop("${_}_#") } @KINDS;
}

# The tables with their rows and indexes. A target has no more than that.
sub schema () {
    return join '', 'CREATE TABLE numbers (n INT PRIMARY KEY); INSERT INTO numbers VALUES ',
      join(', ', map { "($_)" } 0 .. 3 * $ORDERS - 1), ";\n", for_each_shop($TABLES);
}

sub foreign_keys () {
    return join '', for_each_shop($FOREIGN_KEYS);
}

# Each transaction places an order in one shop, and deletes an order in another. One in fifty
# replaces a customer there instead, which cascades over two levels. Returns the statements of each.
sub transactions ($count) {
    my @orders = map { [ 0 .. $ORDERS - 1 ] } 0 .. $SHOPS;
    my @transactions;
    for my $id ($ORDERS .. $ORDERS + $count - 1) {
        my ($shop, $other) = map { 1 + int rand $SHOPS } 1, 2;
        my $customer = int rand $CUSTOMERS;
        my @statements = (
            "INSERT INTO orders_$shop VALUES ($id, $customer, 'order $id')",
            "INSERT INTO items_$shop VALUES " . join(', ', map { "(3 * $id + $_, $id, 9.95)" } 0 .. 2),
            "INSERT INTO payments_$shop VALUES ($id, $id, 29.85)",
            "UPDATE customers_$shop SET orders = orders + 1 WHERE id = $customer");
        push $orders[$shop]->@*, $id;
        if ($id % 50) {
            my $order = splice $orders[$other]->@*, rand $orders[$other]->@*, 1;
            push @statements, "DELETE FROM orders_$other WHERE id = $order";
        }
        else {
            push @statements, "DELETE FROM customers_$other WHERE id = $customer",
              "INSERT INTO customers_$other VALUES ($customer, 'new customer', 0)";
        }
        push @transactions, [ 'BEGIN', @statements, 'COMMIT' ];
    }
    return @transactions;
}

# A script for each side's client that sends a transaction in one round trip.
sub backlog ($count) {
    my @transactions = transactions($count);
    return {
        cdc => join('', "DELIMITER //\n", (map { join(';', @$_) . "//\n" } @transactions), "DELIMITER ;\n"),
        anchor => join('', map { join('\;', @$_) . ";\n" } @transactions)
    };
}

# Postgres logs what its cascades do, and mysql_cdc has to work that out.
sub run ($rig) {
    my @sides = $rig->{sides}->@*;
    my $sources = $rig->sources('shops');
    my $transactions = int $TRANSACTIONS * $rig->{scale};
    my %rates;
    $rig->write_backlog($sources, schema() . foreign_keys(), @sides);
    my @lanes = map { $rig->new_lane($_, $sources, schema => [ schema() ]) } (@sides) x $rig->{rounds};
    $_->create(tables()) for @lanes;
    srand 1;
    $rig->write_backlog($sources, backlog($transactions), @sides);
    for my $lane (@lanes) {
        $lane->vacuum;
        push $rates{ $lane->{side} }->@*,
          $transactions / $rig->profiled($lane, 'shops', sub { $lane->drain($rig->marker) });
    }
    $rig->{report}->compared('200 tables, transactions', '/s', \%rates, [ 2.5, 4 ]);
    for my $lane (grep { $_->{side} eq 'cdc' } @lanes) {
        my $check = sub ($kind) {
            Rig::must_be_equal(map { table_differences($sources->{cdc}, $_, $lane->pg, $_) }
                  for_each_shop("${kind}_#"));
        };
        Lane::for_each($check, @KINDS);
    }
    $_->remove for @lanes;
    return;
}

1;
