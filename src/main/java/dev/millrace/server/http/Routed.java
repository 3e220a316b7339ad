package dev.millrace.server.http;

import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;

/** Says which pod of a cluster answers a route. Each handler has it, or its controller does. */
@Retention(RetentionPolicy.RUNTIME)
@Target({ElementType.METHOD, ElementType.TYPE})
public @interface Routed {
  To value();

  enum To {
    /** The pod that took the request. It fetches what it needs from the others. */
    ANY_POD,
    /** The pod of the job {@code id}. If that has left, the job reads as failed. */
    JOB,
    /** The pod of the job {@code id}, for a part of it that goes with that pod, such as a feed. */
    JOB_PART,
    /** The pod of the buffer {@code id}. */
    BUFFER,
    /** Every pod lists its jobs, and those of pods that have left are added. */
    ALL_JOBS,
    /** Every pod lists its buffers. */
    ALL_BUFFERS,
    /** Every pod lists its executables. */
    ALL_EXECUTABLES,
    /** Every pod deletes its copy of the executable {@code id}. */
    EXECUTABLE_COPIES
  }
}
