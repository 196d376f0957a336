#version 450
layout(local_size_x = 64) in;
layout(binding = 0) buffer Results { float results[]; };
layout(push_constant) uniform Work { int steps; };

void main()
{
    float value = float(gl_GlobalInvocationID.x);
    for (int i = 0; i < steps; i++)
        value = sin(value) + cos(value * 3.0);
    results[gl_GlobalInvocationID.x] = value;
}
