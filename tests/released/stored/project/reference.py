def reference(inputs, attrs):
    return {"y": inputs["x"] * attrs["times"]}
