/*
 * driver.h
 *		What differs between MariaDB Connector/C and Oracle's libmysqlclient.
 *
 * Nothing may raise an error through either library.  A call that can block
 * is bracketed by driver_enter() and driver_leave().  When a cancel arrives or
 * time runs out, the driver makes that call fail and records why in the Link.
 *
 * For use inside client/ only.
 */
#ifndef CLIENT_DRIVER_H
#define CLIENT_DRIVER_H

#include <poll.h>

#include "miscadmin.h"
#include "utils/timestamp.h"

/* Both libraries declare list functions under names that PostgreSQL uses. */
#define list_delete mysql_list_delete
#define list_free mysql_list_free
#define list_length mysql_list_length
#include <errmsg.h>
#include <mysql.h>
#include <mysqld_error.h>
#undef list_delete
#undef list_free
#undef list_length

#include "client/source.h"

/* The first byte of the packets of a dump. */
#define PACKET_EVENT 0x00

/* How often a wait looks for a reason to give up. */
#define LINK_TICK_MS 100

/* Why the driver made a call fail. */
typedef enum LinkFault
{
	LINK_OK,
	LINK_INTERRUPTED,
	LINK_TIMED_OUT,
	LINK_HELD_UP_BARRIER, /* a blocking call held up all other sessions */
	LINK_NO_TLS,		  /* it is required, and the server does not offer it */
	LINK_NO_NAME_CHECK	  /* the library would not do what verify-full asks */
} LinkFault;

typedef struct Link
{
	MYSQL *mysql;
	int silence_limit_ms; /* 0 for none */
	TimestampTz deadline; /* 0 for none */
	bool uninterruptible;
	volatile LinkFault fault;
	ErrorData *interrupt; /* what link_wait() has kept from being raised */
} Link;

typedef struct DumpRequest
{
	const char *file;
	uint32 pos;
	uint32 server_id;
	uint16 flags;
} DumpRequest;

/* What the library has read from the socket and not yet handed out. */
typedef enum Backlog
{
	BACKLOG_NONE,
	BACKLOG_UNKNOWN,
	BACKLOG_SOME
} Backlog;

static inline bool
link_is_interruptible(const Link *link)
{
	return INTERRUPTS_CAN_BE_PROCESSED() && !link->uninterruptible;
}

/* Why a call should be given up now, if at all.  Safe in a signal handler. */
extern LinkFault link_check(bool interruptible, TimestampTz deadline);

/*
 * Waits until the socket is ready for the poll() events; with "briefly", for a
 * millisecond at most.  Returns false, with the link's fault set, if the call
 * is to be given up.  Serves interrupts, but never raises an error.
 */
extern bool link_wait(Link *link, pgsocket socket, short events, bool briefly);

/* Once a call has failed: raises the interrupt that ended it, if one did. */
extern void link_raise_interrupt(Link *link);

extern void driver_enter(Link *link);
extern void driver_leave(Link *link);

/*
 * Logs in on a new handle.  With "use_tls" it follows the settings' sslmode,
 * which is one that wants TLS.  The host is always given as the socket too,
 * which TCP ignores, so that the library's default socket is never tried.
 */
extern bool driver_connect(Link *link, const SourceSettings *settings,
						   bool use_tls);
extern void driver_close(Link *link);

/* PGINVALID_SOCKET once the library has closed it. */
extern pgsocket driver_socket(const Link *link);

extern bool driver_start_dump(Link *link, const DumpRequest *request);

/* A dump's next packet, valid until the next call.  Empty at end-of-file. */
extern bool driver_read_packet(Link *link, const uint8 **data, size_t *length);

/* "last_length" is that of the packet read last. */
extern Backlog driver_backlog(const Link *link, size_t last_length);

#endif
