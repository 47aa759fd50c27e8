/*
 * launcher.h
 *		The process that starts a worker for each subscription.
 */
#ifndef WORKER_LAUNCHER_H
#define WORKER_LAUNCHER_H

/* While shared_preload_libraries is being loaded. */
extern void launcher_install(void);

extern PGDLLEXPORT void mysql_cdc_launcher_main(Datum arg);
extern PGDLLEXPORT void mysql_cdc_discovery_main(Datum arg);

#endif
