\echo Use "CREATE EXTENSION mysql_cdc" to load this file. \quit

