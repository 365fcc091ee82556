/*
 * rendering.h
 *		Rows as MySQL itself prints them, read by Postgres's own input functions.
 */
#ifndef COPY_RENDERING_H
#define COPY_RENDERING_H

#include "mysql/connection.h"
#include "shape/shape.h"

typedef struct Rendering Rendering;

/* For the source's rows.  Columns that the shape does not use come out as NULL. */
extern Rendering *rendering_create(const Shape *shape);

/* What to select, under character_set_results = binary, for rendering_read() to read. */
extern const char *rendering_select_list(const Rendering *rendering);
extern Row *rendering_read(const Rendering *rendering, const ResultRow *selected);

#endif
