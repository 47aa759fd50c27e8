/*
 * value.h
 *		From a local value back to a literal of its source column.
 *
 * Values are text, as the output function of the local type gives it under
 * use_worker_settings(), or NULL.  The caller acts as the table's owner.
 */
#ifndef FALLBACK_VALUE_H
#define FALLBACK_VALUE_H

#include "target/binding.h"

typedef struct WayBack
{
	int number; /* of the source column */
	const TableColumn *column;
	const BoundColumn *bound;
	Oid type; /* the local one, less any domain */
	ConvertContext *context;
	Converter *forward; /* NULL if it has a transform */
	bool rounds;		/* a time may lose what its MySQL type cannot hold */
} WayBack;

extern WayBack *way_back_create(const Binding *binding, int i,
								ConvertContext *context, bool round_times);

/* SQL for the column's value in a row "t", as that text. */
extern char *way_back_sql(const WayBack *way);

extern bool same_local_value(const WayBack *way, const char *a, const char *b);

/* A value that MySQL would not store exactly is an error. */
extern char *literal_of_local_value(const WayBack *way, const char *value);

/* Below, each gives a cell in FORMAT_RESULT. */
static inline Cell
string_cell(const char *string)
{
	return (Cell){(const uint8 *) string, strlen(string), CELL_VALUE};
}

/* numbers.c */
extern Cell exact_number_cell(const WayBack *way, const char *value);
extern Cell float_cell(const WayBack *way, const char *value);

/* times.c; the first takes NULL for the zero date */
extern Cell date_cell(const WayBack *way, const char *value);
extern Cell time_cell(const WayBack *way, const char *value);

/* strings.c */
extern Cell text_cell(const WayBack *way, const char *value);
extern Cell bytes_cell(const WayBack *way, const char *value);
extern Cell geometry_cell(const WayBack *way, const char *value);
extern Cell vector_cell(const WayBack *way, const char *value);

/* Raises the error for a value that the column's MySQL type cannot hold. */
extern void raise_no_way_back(const WayBack *way, const char *value,
							  const char *reason) __attribute__((noreturn));

#endif
