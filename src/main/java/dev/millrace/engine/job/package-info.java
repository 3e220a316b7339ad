/** What jobs are made of, apart from their executions: places on devices, and their files. */
@NullMarked
package dev.millrace.engine.job;

import org.jspecify.annotations.NullMarked;
