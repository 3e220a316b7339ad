package dev.millrace.server.cluster;

import dev.millrace.engine.JobStatus;
import dev.millrace.server.http.Problem;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import org.springframework.http.HttpStatus;

/** The directory's entry for something that lives on one pod and belongs to one principal. */
sealed interface Holding {
  String pod();

  String owner();

  /** What to say once its pod has left. */
  Problem loss(String id);

  /** A job that is {@code stored} is there again when its pod restarts. */
  record OfJob(
      String pod,
      String owner,
      String executable,
      String platform,
      long submittedMillis,
      boolean stored)
      implements Holding {
    @Override
    public Problem loss(String id) {
      return lost("ran job '%s'", id, "its state, outfeed and results are lost: submit it again");
    }

    /** The job as a list has it while its pod restarts. */
    AbsentJob asAway(String id) {
      return new AbsentJob(id, JobStatus.State.QUEUED, executable, platform, List.of(), null, null);
    }

    /** The job as it reads once its pod has left. */
    AbsentJob asLost(String id) {
      return new AbsentJob(
          id, JobStatus.State.FAILED, executable, platform, List.of(), loss(id), null);
    }
  }

  record AbsentJob(
      String id,
      JobStatus.State state,
      String executable,
      String platform,
      List<Object> replicas,
      @Nullable Problem problem,
      @Nullable Void results) {}

  record OfBuffer(String pod, String owner, String shape, String device) implements Holding {
    @Override
    public Problem loss(String id) {
      return lost("held buffer '%s'", id, "the buffer is gone: upload it again");
    }
  }

  private static Problem lost(String role, String id, String consequence) {
    return new Problem(
        HttpStatus.GONE,
        "pod-lost",
        "the pod that " + role.formatted(id) + " has died or left the cluster, so " + consequence,
        Map.of());
  }
}
