package dev.millrace.backend.cpu;

import dev.millrace.backend.cpu.task.Launcher;
import dev.millrace.backend.cpu.task.WorkerPool;
import dev.millrace.device.Arguments;
import java.util.ArrayDeque;
import java.util.Deque;

/** Lends each running region a launcher: the one used last, whose scratch may still be in cache. */
final class LauncherPool {
  private final WorkerPool pool;
  private final Deque<Launcher> idle = new ArrayDeque<>();

  LauncherPool(WorkerPool pool) {
    this.pool = pool;
  }

  void run(CpuStep region, Arguments arguments) {
    Launcher launcher = borrow();
    try {
      region.run(new CpuRegionRun(launcher, arguments));
    } finally {
      giveBack(launcher);
    }
  }

  private synchronized Launcher borrow() {
    return idle.isEmpty() ? new Launcher(pool) : idle.pop();
  }

  private synchronized void giveBack(Launcher launcher) {
    // Those of a burst are dropped, and their scratch with them.
    if (idle.size() < 2 * pool.threads()) {
      idle.push(launcher);
    }
  }
}
