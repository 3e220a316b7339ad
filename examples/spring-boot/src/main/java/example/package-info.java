/** A Spring Boot application that calls a model in its own process. */
@NullMarked
package example;

import org.jspecify.annotations.NullMarked;
