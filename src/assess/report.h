/*
 * report.h
 *		The findings of assess(), with like ones in one row.
 */
#ifndef ASSESS_REPORT_H
#define ASSESS_REPORT_H

#include "nodes/execnodes.h"

#include "client/source.h"

typedef enum Severity
{
	SEVERITY_ERROR,	  /* the subscription would be refused, or would stop */
	SEVERITY_WARNING, /* some rows would stop it, or the user has work to do */
	SEVERITY_INFO,
	SEVERITIES
} Severity;

typedef struct Report
{
	Source *source;
	List *findings;
	int errors;
} Report;

/* Findings are alike if all but the object is the same.  "fix" may be NULL. */
extern void report_add(Report *report, Severity severity, const char *kind,
					   const char *object, const char *finding,
					   const char *fix);

/*
 * Errors are alike if they have the same wording, whatever they name.  Trouble
 * of the moment is no finding, and is raised.  "arg" is the Report.
 */
extern void report_error(void *arg, const char *kind, const char *object,
						 ErrorData *error);

/*
 * Runs a check, and takes back what it has done.  If it raises an error, that
 * is reported, and the result is false.
 */
extern bool report_attempt(Report *report, const char *kind, const char *object,
						   void (*check)(void *arg), void *arg);

/* The gravest first. */
extern void report_return(const Report *report, ReturnSetInfo *result);

#endif
