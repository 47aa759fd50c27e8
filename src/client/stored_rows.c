/*
 * stored_rows.c
 *		Rows of a result that are received before they are asked for.
 *
 * A server sends only as much as the socket's buffer holds.  So a caller that
 * works through several results in turn would leave all but one of them
 * standing still, just when the server or the network is what it waits for.
 */
#include "postgres.h"

#include <sys/ioctl.h>

#include "utils/memutils.h"

#include "client/internal.h"

/* The libraries read this much at once, and TLS has records of this size. */
#define READ_SIZE (16 * 1024)

/* The cells are followed by their data. */
typedef struct StoredRow
{
	struct StoredRow *next;
	Cell cells[FLEXIBLE_ARRAY_MEMBER];
} StoredRow;

/* How many bytes can be taken from the socket with some to spare. */
static int
spare_input(const Connection *connection)
{
	int bytes;

	if (connection->result == NULL ||
		ioctl(driver_socket(&connection->link), FIONREAD, &bytes) != 0)
		return 0;
	return bytes - 2 * READ_SIZE;
}

bool
connection_runs_dry(const Connection *connection)
{
	return connection->stored_context == NULL && spare_input(connection) <= 0;
}

/* Keeps the current row, and returns about the size that it had on the wire. */
static Size
store_row(Connection *connection)
{
	int ncolumns = connection->ncolumns;
	Size bytes = 0;
	StoredRow *row;
	uint8 *data;

	for (int i = 0; i < ncolumns; i++)
		bytes += connection->cells[i].length + 1;
	row = MemoryContextAllocHuge(connection->stored_context,
								 sizeof(StoredRow) + ncolumns * sizeof(Cell) +
									 bytes);
	row->next = NULL;
	data = (uint8 *) &row->cells[ncolumns];
	for (int i = 0; i < ncolumns; i++)
	{
		const Cell *cell = &connection->cells[i];

		row->cells[i] = *cell;
		if (cell->state != CELL_VALUE)
			continue;

		/* The libraries end each value with a NUL too. */
		row->cells[i].data = memcpy(data, cell->data, cell->length);
		data += cell->length;
		*data++ = '\0';
	}
	if (connection->first_stored == NULL)
		connection->first_stored = row;
	else
		connection->last_stored->next = row;
	connection->last_stored = row;
	return bytes + 4 + 2 * (Size) ncolumns;
}

void
connection_read_ahead(Connection *connection, Size max_bytes)
{
	int64 input = spare_input(connection);

	if (input > 0 && connection->stored_context == NULL)
		connection->stored_context = GenerationContextCreate(
			connection->context, "mysql_cdc stored rows", 0, (Size) 64 * 1024,
			(Size) 1024 * 1024);
	while (input > 0 && connection->stored_context->mem_allocated < max_bytes &&
		   connection_read_row(connection))
		input -= (int64) store_row(connection);
}

/* Makes the first stored row the current one.  False if none is left. */
bool
stored_rows_next(Connection *connection)
{
	StoredRow *row = connection->first_stored;

	if (row == NULL)
	{
		stored_rows_forget(connection);
		return false;
	}
	memcpy(connection->cells, row->cells, connection->ncolumns * sizeof(Cell));
	connection->first_stored = row->next;
	return true;
}

void
stored_rows_forget(Connection *connection)
{
	if (connection->stored_context != NULL)
		MemoryContextDelete(connection->stored_context);
	connection->stored_context = NULL;
	connection->first_stored = NULL;
}
