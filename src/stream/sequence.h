/*
 * sequence.h
 *		Telling MariaDB's sequences from tables.
 */
#ifndef STREAM_SEQUENCE_H
#define STREAM_SEQUENCE_H

#include "history/history.h"

/* Whether the map, met at the reader's place "at", is that of a sequence. */
extern bool map_is_of_sequence(Source *source, SchemaHistory *history,
							   const TableMap *map, const Position *at);

#endif
