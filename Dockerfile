# docker build --target cpu -t millrace .
# docker build --target cuda -t millrace:cuda .

# Before 25.0.5, an ahead-of-time cache can hold code that only the build machine's processor runs.
FROM eclipse-temurin:25.0.5_8-jdk-noble AS build
WORKDIR /src
COPY . .
RUN ./mvnw -B -q -Pquick package

FROM eclipse-temurin:25.0.5_8-jre-noble AS app
WORKDIR /app
COPY --from=build /src/target/millrace.jar packed.jar
# The training run fills the JVM's ahead-of-time cache, which shortens every start.
RUN java -Djarmode=tools -jar packed.jar extract --destination millrace --application-filename millrace.jar \
 && rm packed.jar \
 && java -XX:AOTCacheOutput=millrace/start.aot -Dspring.context.exit=onRefresh -jar millrace/millrace.jar

FROM nvidia/cuda:13.0.1-runtime-ubuntu24.04 AS cuda
COPY --from=app /opt/java/openjdk /opt/java/openjdk
COPY --from=app /app /app
RUN install -d -o 10001 -g 10001 /data
WORKDIR /app
USER 10001:10001
ENV PATH=/opt/java/openjdk/bin:$PATH \
    SERVER_ADDRESS=0.0.0.0 MILLRACE_STOREDIRECTORY=/data/store MILLRACE_CACHEDIRECTORY=/data/cache
VOLUME /data
EXPOSE 8080 9080
ENTRYPOINT ["java", "-XX:AOTCache=millrace/start.aot", "-XX:MaxRAMPercentage=15", "-XX:TrimNativeHeapInterval=5000", "-jar", "millrace/millrace.jar"]

FROM eclipse-temurin:25.0.5_8-jre-noble AS cpu
COPY --from=app /app /app
RUN install -d -o 10001 -g 10001 /data
WORKDIR /app
USER 10001:10001
ENV SERVER_ADDRESS=0.0.0.0 MILLRACE_STOREDIRECTORY=/data/store MILLRACE_CACHEDIRECTORY=/data/cache
VOLUME /data
EXPOSE 8080 9080
# Tensors live outside the heap, so the heap gets a small share of the container's memory.
ENTRYPOINT ["java", "-XX:AOTCache=millrace/start.aot", "-XX:MaxRAMPercentage=15", "-XX:TrimNativeHeapInterval=5000", "-jar", "millrace/millrace.jar"]
