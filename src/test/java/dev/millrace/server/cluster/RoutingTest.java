package dev.millrace.server.cluster;

import static org.assertj.core.api.Assertions.assertThat;

import dev.millrace.server.http.Routed.To;
import java.lang.reflect.Method;
import java.util.Arrays;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.springframework.context.annotation.ClassPathScanningCandidateComponentProvider;
import org.springframework.core.annotation.AnnotatedElementUtils;
import org.springframework.core.type.filter.AnnotationTypeFilter;
import org.springframework.stereotype.Controller;
import org.springframework.util.ClassUtils;
import org.springframework.web.bind.annotation.RequestMapping;

class RoutingTest {
  @Test
  void everyRouteSaysWhichPodAnswersIt() {
    assertThat(handlers())
        .hasSizeGreaterThan(20)
        .allSatisfy(handler -> assertThat(Routing.declared(handler)).as("@Routed").isNotNull());
  }

  @Test
  void aRouteOfOneJobOrBufferGoesToItsPod() {
    for (Method handler : handlers()) {
      for (String path :
          AnnotatedElementUtils.findMergedAnnotation(handler, RequestMapping.class).path()) {
        To target = Routing.declared(handler).value();
        assertThat(target == To.JOB || target == To.JOB_PART)
            .as(path)
            .isEqualTo(path.startsWith("/jobs/{id}"));
        assertThat(target == To.BUFFER).as(path).isEqualTo(path.startsWith("/buffers/{id}"));
      }
    }
  }

  private static List<Method> handlers() {
    var scanner = new ClassPathScanningCandidateComponentProvider(false);
    scanner.addIncludeFilter(new AnnotationTypeFilter(Controller.class));
    return scanner.findCandidateComponents("dev.millrace.server").stream()
        .map(bean -> ClassUtils.resolveClassName(bean.getBeanClassName(), null))
        .flatMap(type -> Arrays.stream(type.getDeclaredMethods()))
        .filter(method -> AnnotatedElementUtils.hasAnnotation(method, RequestMapping.class))
        .toList();
  }
}
