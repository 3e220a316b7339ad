package dev.millrace;

import static org.assertj.core.api.Assertions.assertThat;

import com.tngtech.archunit.core.domain.JavaClass;
import com.tngtech.archunit.core.domain.JavaMember;
import com.tngtech.archunit.core.domain.JavaModifier;
import com.tngtech.archunit.core.domain.properties.HasModifiers;
import dev.millrace.frontend.Program;
import dev.millrace.frontend.ProgramFormat;
import java.io.File;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import javax.xml.parsers.DocumentBuilderFactory;
import javax.xml.xpath.XPathConstants;
import javax.xml.xpath.XPathFactory;
import org.junit.jupiter.api.Test;
import org.w3c.dom.NodeList;

/** What a project gets that depends on {@code dev.millrace:millrace}. */
class LibraryTest {
  private static final Set<String> API =
      Set.of("engine", "engine.model", "status", "tensor", "tensor.format");

  private static final List<String> LIBRARIES =
      List.of(
          "com.fasterxml.jackson.annotation",
          "com.google.flatbuffers",
          "com.google.protobuf",
          "io.github.resilience4j.bulkhead",
          "io.github.resilience4j.circuitbreaker",
          "jcuda",
          "org.apache.commons.io",
          "org.jspecify",
          "org.slf4j",
          "tools.jackson");

  @Test
  void nothingPublicInTheApisPackagesShowsTheCompilerOrTheRuntime() {
    Predicate<JavaClass> isMachinery =
        type -> part(type).matches("(hlo|eval|compiler|device|runtime|backend)(\\..*)?");
    assertThat(uses(_ -> true, _ -> true, isMachinery)).isEmpty();
  }

  @Test
  void theApiShowsOnlyItself() {
    Predicate<JavaClass> isOutside = type -> !part(type).isEmpty() && !isApi(type);
    assertThat(uses(LibraryTest::isApi, it -> !it.isAnnotatedWith(Internal.class), isOutside))
        .isEmpty();
  }

  @Test
  void theLibraryUsesOnlyTheDependenciesThatItBrings() {
    assertThat(
            ArchitectureTest.MAIN.stream()
                .filter(type -> !part(type).matches("|(server|cli)(\\..*)?"))
                .flatMap(type -> type.getDirectDependenciesFromSelf().stream())
                .map(it -> it.getTargetClass().getBaseComponentType().getPackageName())
                .filter(name -> !name.matches("|(dev\\.millrace|java|javax|jdk|com\\.sun)\\b.*"))
                .distinct())
        .allMatch(name -> LIBRARIES.stream().anyMatch(name::startsWith));
  }

  @Test
  void itBringsNothingOfTheService() throws Exception {
    var pom = DocumentBuilderFactory.newInstance().newDocumentBuilder().parse(new File("pom.xml"));
    String brought = "/project/dependencies/dependency[not(optional) and not(scope)]/artifactId";
    var names =
        (NodeList)
            XPathFactory.newInstance().newXPath().evaluate(brought, pom, XPathConstants.NODESET);
    assertThat(IntStream.range(0, names.getLength()).mapToObj(i -> names.item(i).getTextContent()))
        .containsExactlyInAnyOrder(
            "commons-io",
            "flatbuffers-java",
            "jackson-databind",
            "jcuda",
            "jcuda-natives",
            "jspecify",
            "protobuf-java",
            "resilience4j-bulkhead",
            "resilience4j-circuitbreaker",
            "slf4j-api");
  }

  /**
   * Each place where a visible member of a visible type in the API's packages names such a type.
   */
  private static List<String> uses(
      Predicate<JavaClass> types, Predicate<JavaMember> members, Predicate<JavaClass> named) {
    List<String> found = new ArrayList<>();
    for (JavaClass type : ArchitectureTest.MAIN) {
      if (!isVisibleInApiPackage(type) || !types.test(type)) {
        continue;
      }
      Stream.concat(type.getRawInterfaces().stream(), type.getRawSuperclass().stream())
          .filter(named)
          .forEach(it -> found.add(type.getName() + " is a " + it.getSimpleName()));
      for (JavaMember member : type.getMembers()) {
        if (isVisible(member) && members.test(member)) {
          member.getAllInvolvedRawTypes().stream()
              .filter(named)
              .forEach(it -> found.add(member.getFullName() + " names " + it.getSimpleName()));
        }
      }
    }
    return found;
  }

  private static boolean isApi(JavaClass type) {
    return isVisibleInApiPackage(type)
        && !type.isAnnotatedWith(Internal.class)
        && type.getEnclosingClass().map(LibraryTest::isApi).orElse(true);
  }

  private static boolean isVisibleInApiPackage(JavaClass type) {
    return isVisible(type)
        && type.getEnclosingClass()
            .map(LibraryTest::isVisibleInApiPackage)
            .orElse(
                API.contains(part(type))
                    || type.isEquivalentTo(Program.class)
                    || type.isEquivalentTo(ProgramFormat.class));
  }

  private static boolean isVisible(HasModifiers it) {
    Set<JavaModifier> modifiers = it.getModifiers();
    return !modifiers.contains(JavaModifier.SYNTHETIC)
        && (modifiers.contains(JavaModifier.PUBLIC) || modifiers.contains(JavaModifier.PROTECTED));
  }

  /** Its package below {@code dev.millrace}, or empty. */
  private static String part(JavaClass type) {
    String name = type.getPackageName();
    return name.startsWith("dev.millrace.") ? name.substring("dev.millrace.".length()) : "";
  }
}
