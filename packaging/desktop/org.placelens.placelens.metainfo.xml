<?xml version="1.0" encoding="UTF-8"?>
<component type="desktop-application">
  <id>org.placelens.placelens</id>
  <name>PlaceLens</name>
  <summary>Place the ops of an ONNX model on hardware by cost model</summary>
  <metadata_license>CC0-1.0</metadata_license>
  <project_license>GPL-3.0-or-later</project_license>
  <description>
    <p>
      PlaceLens opens an ONNX model and shows where each op should run, why, how long it will take, and how long it
      really took. It places ops on an IBM z16 or z17 NNPA, a CPU or a GPU. Pin an op to another device, run again,
      and export the plan.
    </p>
  </description>
  <launchable type="desktop-id">placelens.desktop</launchable>
  <provides>
    <binary>placelens</binary>
    <binary>placelens-gui</binary>
    <mediatype>application/x-onnx</mediatype>
  </provides>
  <content_rating type="oars-1.1"/>
</component>
