package dev.millrace;

import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.noClasses;
import static com.tngtech.archunit.library.dependencies.SlicesRuleDefinition.slices;
import static org.assertj.core.api.Assertions.assertThat;

import com.tngtech.archunit.core.domain.JavaClass;
import com.tngtech.archunit.core.domain.JavaClasses;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import dev.millrace.tensor.Shape;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class ArchitectureTest {
  static final JavaClasses MAIN =
      new ClassFileImporter()
          .importUrl(Shape.class.getProtectionDomain().getCodeSource().getLocation());

  /** Each may use only those before it. */
  private static final List<String> LAYERS =
      List.of(
          "tensor",
          "status",
          "hlo",
          "eval",
          "frontend",
          "compiler",
          "device",
          "runtime",
          "backend",
          "engine",
          "server",
          "cli");

  @Test
  void layersUseOnlyThoseAboveThem() {
    for (int i = 0; i < LAYERS.size() - 1; i++) {
      mayNotUse(LAYERS.get(i), LAYERS.subList(i + 1, LAYERS.size()));
    }
  }

  /** The packages inside one, in the same kind of order. A dot stands for the package itself. */
  @ParameterizedTest
  @CsvSource({
    "hlo, . verify build analysis rewrite expand text",
    "eval, array elementwise linalg fft random .",
    "frontend, mlir stablehlo bytecode jax proto .",
    "compiler, kernel scalar plan task pass shard dynamic batch step diagnose fft lower prepare fuse memory .",
    "runtime, waiting lapack profile collective feed step .",
    "engine, store job .",
    "compiler.pass, normalize simplify loop linalg ."
  })
  void partsOfALayerUseOnlyThoseBeforeThem(String layer, String parts) {
    String[] order =
        Stream.of(parts.split(" "))
            .map(part -> "dev.millrace." + layer + (part.equals(".") ? "" : "." + part + ".."))
            .toArray(String[]::new);
    for (int i = 0; i < order.length - 1; i++) {
      noClasses()
          .that()
          .resideInAPackage(order[i])
          .should()
          .dependOnClassesThat()
          .resideInAnyPackage(Arrays.copyOfRange(order, i + 1, order.length))
          .check(MAIN);
    }
  }

  @Test
  void noTwoClassesShareASimpleName() {
    assertThat(
            MAIN.stream()
                .filter(JavaClass::isTopLevelClass)
                .filter(type -> type.getPackageName().startsWith("dev.millrace"))
                .map(JavaClass::getSimpleName)
                .filter(name -> !name.equals("package-info")))
        .doesNotHaveDuplicates();
  }

  @Test
  void everyPackageIsInALayer() {
    noClasses()
        .that()
        .resideInAPackage("dev.millrace.*..")
        .should()
        .resideOutsideOfPackages(packages(LAYERS))
        .check(MAIN);
  }

  @Test
  void devicesKnowNothingOfHlo() {
    mayNotUse("device", List.of("hlo", "eval", "compiler"));
  }

  @Test
  void backEndsKnowNothingOfEachOther() {
    slices().matching("dev.millrace.backend.(*)..").should().notDependOnEachOther().check(MAIN);
  }

  @Test
  void frontDoorsKnowNothingOfKernels() {
    mayNotUse("server", List.of("backend", "compiler.kernel"));
    mayNotUse("cli", List.of("backend", "compiler.kernel"));
  }

  @Test
  void librariesStayInTheirPackages() {
    confine("org.springframework..", "server");
    confine("jakarta.servlet..", "server");
    confine("jcuda..", "backend.cuda");
    confine("io.grpc..", "server.grpc");
  }

  @Test
  void theInferenceServiceKnowsNoTransport() {
    noClasses()
        .that()
        .resideInAPackage("dev.millrace.server.inference")
        .should()
        .dependOnClassesThat()
        .resideInAnyPackage("jakarta.servlet..", "..http..", "..grpc..")
        .check(MAIN);
  }

  private static void mayNotUse(String layer, List<String> others) {
    noClasses()
        .that()
        .resideInAnyPackage(packages(List.of(layer)))
        .should()
        .dependOnClassesThat()
        .resideInAnyPackage(packages(others))
        .allowEmptyShould(true)
        .check(MAIN);
  }

  private static void confine(String library, String layer) {
    noClasses()
        .that()
        .resideOutsideOfPackages(packages(List.of(layer)))
        .should()
        .dependOnClassesThat()
        .resideInAPackage(library)
        .check(MAIN);
  }

  private static String[] packages(List<String> layers) {
    return layers.stream().map(layer -> "dev.millrace." + layer + "..").toArray(String[]::new);
  }
}
