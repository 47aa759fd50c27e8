/*
 * reassign.h
 *		REASSIGN OWNED, for subscriptions and slots.
 */
#ifndef COMMANDS_REASSIGN_H
#define COMMANDS_REASSIGN_H

extern void reassign_install(void);

#endif
