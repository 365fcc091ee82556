/*
 * collation_ids.c
 *		The character sets of the collation ids in a log, for when there is no server to ask.
 *
 * MySQL and MariaDB agree on every id that both have.
 */
#include "postgres.h"

#include "inspect/collation_ids.h"

/* In MariaDB, a NO PAD collation's id is the id of its padding counterpart plus this offset. */
#define NO_PAD_OFFSET 1024

/* Each entry covers the ids from `first` up to, but not including, the next entry's `first`. */
static const struct
{
	int first;
	const char *charset;
} runs[] = {
	{1, "big5"},	  {2, "latin2"},	{3, "dec8"},	  {4, "cp850"},		 {5, "latin1"},
	{6, "hp8"},		  {7, "koi8r"},		{8, "latin1"},	  {9, "latin2"},	 {10, "swe7"},
	{11, "ascii"},	  {12, "ujis"},		{13, "sjis"},	  {14, "cp1251"},	 {15, "latin1"},
	{16, "hebrew"},	  {18, "tis620"},	{19, "euckr"},	  {20, "latin7"},	 {21, "latin2"},
	{22, "koi8u"},	  {23, "cp1251"},	{24, "gb2312"},	  {25, "greek"},	 {26, "cp1250"},
	{27, "latin2"},	  {28, "gbk"},		{29, "cp1257"},	  {30, "latin5"},	 {31, "latin1"},
	{32, "armscii8"}, {33, "utf8mb3"},	{34, "cp1250"},	  {35, "ucs2"},		 {36, "cp866"},
	{37, "keybcs2"},  {38, "macce"},	{39, "macroman"}, {40, "cp852"},	 {41, "latin7"},
	{43, "macce"},	  {44, "cp1250"},	{45, "utf8mb4"},  {47, "latin1"},	 {50, "cp1251"},
	{53, "macroman"}, {54, "utf16"},	{56, "utf16le"},  {57, "cp1256"},	 {58, "cp1257"},
	{60, "utf32"},	  {62, "utf16le"},	{63, "binary"},	  {64, "armscii8"},	 {65, "ascii"},
	{66, "cp1250"},	  {67, "cp1256"},	{68, "cp866"},	  {69, "dec8"},		 {70, "greek"},
	{71, "hebrew"},	  {72, "hp8"},		{73, "keybcs2"},  {74, "koi8r"},	 {75, "koi8u"},
	{76, "utf8mb3"},  {77, "latin2"},	{78, "latin5"},	  {79, "latin7"},	 {80, "cp850"},
	{81, "cp852"},	  {82, "swe7"},		{83, "utf8mb3"},  {84, "big5"},		 {85, "euckr"},
	{86, "gb2312"},	  {87, "gbk"},		{88, "sjis"},	  {89, "tis620"},	 {90, "ucs2"},
	{91, "ujis"},	  {92, "geostd8"},	{94, "latin1"},	  {95, "cp932"},	 {97, "eucjpms"},
	{99, "cp1250"},	  {101, "utf16"},	{128, "ucs2"},	  {160, "utf32"},	 {192, "utf8mb3"},
	{224, "utf8mb4"}, {248, "gb18030"}, {255, "utf8mb4"}, {576, "utf8mb3"},	 {608, "utf8mb4"},
	{640, "ucs2"},	  {672, "utf16"},	{736, "utf32"},	  {2048, "utf8mb3"}, {2304, "utf8mb4"},
	{2560, "ucs2"},	  {2816, "utf16"},	{3072, "utf32"},
};

const char *
collation_id_charset(int id)
{
	const char *charset = NULL;

	if (id >= NO_PAD_OFFSET && id < 2 * NO_PAD_OFFSET)
		id -= NO_PAD_OFFSET;
	for (size_t i = 0; i < lengthof(runs) && runs[i].first <= id; i++)
		charset = runs[i].charset;
	return charset;
}
