package dev.millrace.server.http;

import static java.util.concurrent.TimeUnit.MINUTES;

import java.util.concurrent.ThreadFactory;
import org.apache.coyote.ProtocolHandler;
import org.apache.tomcat.util.threads.TaskQueue;
import org.apache.tomcat.util.threads.ThreadPoolExecutor;
import org.springframework.boot.tomcat.TomcatProtocolHandlerCustomizer;
import org.springframework.boot.tomcat.autoconfigure.TomcatServerProperties;
import org.springframework.stereotype.Component;

/**
 * Tomcat's usual pool, with deeper stacks: a program runs on its request's thread, and running one
 * recurses over its nested computations. They are platform threads, because a kernel would hold a
 * virtual thread's carrier for as long as it runs.
 */
@Component
public final class RequestThreads
    implements TomcatProtocolHandlerCustomizer<ProtocolHandler>, AutoCloseable {
  private static final long STACK_BYTES = 16 << 20;

  private final ThreadPoolExecutor pool;

  RequestThreads(TomcatServerProperties tomcat) {
    TaskQueue queue = new TaskQueue();
    pool =
        new ThreadPoolExecutor(
            tomcat.getThreads().getMinSpare(),
            tomcat.getThreads().getMax(),
            1,
            MINUTES,
            queue,
            named("http-"));
    queue.setParent(pool);
  }

  public static ThreadFactory named(String prefix) {
    return Thread.ofPlatform().name(prefix, 0).daemon().stackSize(STACK_BYTES).factory();
  }

  @Override
  public void customize(ProtocolHandler handler) {
    handler.setExecutor(pool);
  }

  @Override
  public void close() {
    pool.shutdownNow();
  }
}
