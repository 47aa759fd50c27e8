/*
 * cutovers.h
 *		Whether a subscription has been cut over.
 */
#ifndef CATALOG_CUTOVERS_H
#define CATALOG_CUTOVERS_H

#include "catalog/subscription.h"

extern void subscription_note_cutover(const char *name);

/*
 * When that was, as text; or NULL.  The application may have written the
 * targets since, so it stays also if the subscription is made to run again.
 */
extern char *subscription_cut_over_at(const char *name);

/* Whether it has been cut over, and has not been made to run again. */
extern bool subscription_has_ended(const Subscription *subscription);

/* Raises if it has been cut over.  "deed" is what the caller is about to do. */
extern void refuse_after_cutover(const char *name, const char *deed);

/* Raises if it has ended, for a deed that only a running one could finish. */
extern void refuse_if_ended(const Subscription *subscription, const char *deed);

/* Whether another subscription, which has not been cut over, writes there. */
extern bool is_target_elsewhere(const char *name, Oid relid);

#endif
