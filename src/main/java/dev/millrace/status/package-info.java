/**
 * What the engine reports of its devices, jobs and executions: plain values, and part of the API.
 */
@NullMarked
package dev.millrace.status;

import org.jspecify.annotations.NullMarked;
