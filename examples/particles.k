"""Structs and vectors: one time step of particles that fall and bounce.

kcc run examples/particles.k --block 32 dt=0.1 'particles=rand:[5]'
"""

Vec2 = vec[f32, 2]
GRAVITY = 9.81


@struct
class Particle:  # laid out as in C
    position: Vec2
    velocity: Vec2
    bounces: i32

    def is_under_ground(self):
        return self.position[1] < 0


@kernel
def advance(dt: f32, particles: Particle[:]):
    i = grid(1)
    if i >= len(particles):
        return
    p = particles[i]  # a copy
    p.velocity[1] -= GRAVITY * dt
    p.position += p.velocity * dt
    if p.is_under_ground():
        p.position[1], p.velocity[1] = -p.position[1], -p.velocity[1]
        p.bounces += 1
    particles[i] = p
