/*
 * run.h
 *		Carrying out the plan of a cutover, or its slow part.
 */
#ifndef CUTOVER_RUN_H
#define CUTOVER_RUN_H

#include "cutover/action.h"

/* Runs every action.  The first that fails is an error. */
extern void cutover_run(Cutover *cutover);

/*
 * Runs the phases before PHASE_SWITCH, and rehearses the others.  An action
 * that fails is marked "blocks_cutover", and keeps its "offenders" only if rows
 * were the cause.
 */
extern void cutover_prepare(Cutover *cutover);

#endif
