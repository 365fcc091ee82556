/*
 * flavor.c
 *		A server's kind and version, from text and as text.
 */
#include "postgres.h"

#include "base/flavor.h"

Flavor
flavor_parse(const char *version)
{
	Flavor flavor = {.mariadb = strstr(version, "MariaDB") != NULL};

	for (int part = 0; part < 3; part++)
	{
		char *rest;
		long number = strtol(version, &rest, 10);

		flavor.version = flavor.version * 100 + (int) Max(0, Min(number, 99));
		version = rest + (*rest == '.');
	}
	return flavor;
}

char *
flavor_name(Flavor flavor)
{
	return psprintf("%s %d.%d.%d", flavor.mariadb ? "MariaDB" : "MySQL", flavor.version / 10000,
					flavor.version / 100 % 100, flavor.version % 100);
}
