<?xml version="1.0" encoding="UTF-8"?>
<!-- A gateway's libraries. rules.mk gives the versions. -->
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>rillgate</groupId>
  <artifactId>gateway</artifactId>
  <version>0</version>

  <dependencyManagement>
    <dependencies>
      <dependency>
        <groupId>org.springframework.boot</groupId>
        <artifactId>spring-boot-dependencies</artifactId>
        <version>${boot}</version>
        <type>pom</type>
        <scope>import</scope>
      </dependency>
    </dependencies>
  </dependencyManagement>

  <dependencies>
    <dependency>
      <groupId>org.springframework.cloud</groupId>
      <artifactId>${starter}</artifactId>
      <version>${gateway}</version>
    </dependency>
    <dependency>
      <groupId>org.springframework.boot</groupId>
      <artifactId>spring-boot-starter-data-redis-reactive</artifactId>
    </dependency>
  </dependencies>
</project>
